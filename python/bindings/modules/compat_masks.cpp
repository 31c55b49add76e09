// The functions of boresight.compat.mask. A mask is a dict with "size" and "counts".
#include "bindings/coco_dicts.h"
#include "boresight/compat/runs.h"
#include "boresight/core/text.h"
#include "boresight/geometry/boundary.h"
#include "boresight/geometry/polygon.h"
#include "boresight/geometry/rle_text.h"

namespace boresight::python {
namespace {

using detail::RunMask;
using BoxArray = nb::ndarray<const double, nb::shape<-1, 4>, nb::c_contig, nb::device::cpu>;

std::vector<RunMask> run_masks(const nb::list& dicts) {
  std::vector<RunMask> masks;
  for (const nb::handle dict : dicts) {
    const nb::object size = dict["size"];
    const nb::object counts = dict["counts"];
    const std::optional<std::string_view> text = characters_of(counts);
    if (!text) throw nb::type_error("counts must be bytes or str; frPyObjects compresses a list");
    masks.push_back(RunMask::blank(float_of(size[0]), float_of(size[1])));
    masks.back().set_text(*text);
  }
  return masks;
}

nb::dict rle_dict(const RunMask& mask, const std::string& text) {
  nb::dict dict;
  dict["size"] = std::vector{mask.height, mask.width};
  dict["counts"] = nb::bytes(text.data(), text.size());
  return dict;
}

// `pixels` is [mask, column, row]. Also returns whether any has several foreground values.
nb::tuple rle_encode(
    const nb::ndarray<const uint8_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>& pixels) {
  const RunMask blank = RunMask::blank(pixels.shape(2), pixels.shape(1));
  nb::list dicts;
  bool mixed = false;
  for (size_t i = 0; i < pixels.shape(0); ++i) {
    const auto counts =
        detail::counts_of_bytes({pixels.data() + i * blank.pixels, blank.pixels}, mixed);
    dicts.append(rle_dict(blank, detail::encode_rle_text(counts)));
  }
  return nb::make_tuple(dicts, mixed);
}

auto rle_decode(const nb::list& dicts) {
  const std::vector<RunMask> masks = run_masks(dicts);
  const size_t height = masks.empty() ? 0 : masks[0].height;
  const size_t width = masks.empty() ? 0 : masks[0].width;
  std::vector<uint8_t> pixels(masks.size() * width * height);
  for (size_t i = 0; i < masks.size(); ++i) {
    if (masks[i].height != height || masks[i].width != width)
      detail::fail("mask {} differs in size from the first; decode them one by one", i);
    paint_runs(masks[i], std::span(pixels).subspan(i * width * height, width * height));
  }
  return to_numpy(std::move(pixels), {masks.size(), width, height});
}

template <typename Shape>
auto iou_columns(const std::vector<Shape>& found, const std::vector<Shape>& objects,
                 const std::vector<uint8_t>& crowd) {
  if (crowd.size() != objects.size()) detail::fail("iscrowd must have the same length as gt");
  return to_numpy(detail::pairwise_iou(found, objects, crowd), {objects.size(), found.size()});
}

std::vector<detail::Box> box_list(const BoxArray& array) {
  std::vector<detail::Box> boxes;
  for (size_t i = 0; i < array.shape(0); ++i)
    boxes.push_back({array(i, 0), array(i, 1), array(i, 2), array(i, 3)});
  return boxes;
}

}  // namespace

void bind_compat_masks(nb::module_& module) {
  module.def("rle_encode", rle_encode);
  module.def("rle_decode", rle_decode);
  module.def("rle_areas", [](const nb::list& dicts) {
    std::vector<uint32_t> areas;
    for (const RunMask& mask : run_masks(dicts)) areas.push_back(detail::mask_area(mask.edges));
    return to_numpy(std::move(areas), {dicts.size()});
  });
  module.def("rle_boxes", [](const nb::list& dicts) {
    std::vector<double> values;
    for (const RunMask& mask : run_masks(dicts)) {
      const detail::Box box = mask.box();
      values.insert(values.end(), {box.x, box.y, box.w, box.h});
    }
    return to_numpy(std::move(values), {dicts.size(), 4});
  });
  module.def("rle_merge", [](const nb::list& dicts, bool intersect) {
    const RunMask merged = merge_runs(run_masks(dicts), intersect);
    return rle_dict(merged, merged.height == 0 && merged.width == 0 ? "" : merged.text());
  });
  module.def("rle_boundaries", [](const nb::list& dicts, double dilation_ratio) {
    detail::BoundaryFinder finder;
    nb::list boundaries;
    for (const RunMask& mask : run_masks(dicts)) {
      if (mask.pixels > uint64_t{mask.height} * mask.width)
        detail::fail("a mask's runs pass the end of its size; encode it again");
      RunMask band = mask;
      finder.find(mask.edges, mask.height,
                  detail::boundary_width(mask.height, mask.width, dilation_ratio), band.edges);
      boundaries.append(rle_dict(band, band.text()));
    }
    return boundaries;
  });
  module.def("rle_from_polygon", [](std::vector<double> ring, double height, double width) {
    thread_local detail::Rasterizer rasterizer;
    RunMask mask = RunMask::blank(height, width);
    ring.insert(ring.begin(), static_cast<double>(ring.size()));
    if (mask.pixels > 0)
      mask.edges = detail::mask_union(rasterizer.rasterize(ring, mask.height, mask.width), {});
    return rle_dict(mask, mask.text());
  });
  module.def("rle_from_counts",
             [](const std::vector<uint32_t>& counts, double height, double width) {
               return rle_dict(RunMask::blank(height, width), detail::encode_rle_text(counts));
             });
  module.def("rle_iou",
             [](const nb::list& found, const nb::list& objects, const std::vector<uint8_t>& crowd) {
               return iou_columns(run_masks(found), run_masks(objects), crowd);
             });
  module.def("xywh_iou",
             [](const BoxArray& found, const BoxArray& objects, const std::vector<uint8_t>& crowd) {
               return iou_columns(box_list(found), box_list(objects), crowd);
             });
}

}  // namespace boresight::python

// The engine under boresight.compat, for regular input.
#include <nanobind/stl/array.h>
#include <nanobind/stl/shared_ptr.h>

#include "bindings/coco_dicts.h"
#include "bindings/instances.h"
#include "boresight/compat/comparison.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::python {
namespace {

using detail::CocoComparison;
using detail::CocoFile;
using detail::CocoRows;
using detail::IouType;

IouType to_iou_type(const std::string& name) {
  if (name == "bbox") return IouType::kBox;
  if (name == "segm") return IouType::kMask;
  if (name != "keypoints") detail::fail("unknown iouType {}", detail::quote(name));
  return IouType::kPose;
}

detail::Side to_side(bool truth) {
  return truth ? detail::Side::kTruth : detail::Side::kDetections;
}

nb::bytes copied_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// Nothing else holds the values, and users of pycocotools write into them.
nb::object writable_array(const Array& array) {
  const nb::capsule owner(new Array(array),
                          [](void* p) noexcept { delete static_cast<Array*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, double>(const_cast<double*>(array.values.data()),
                                                 array.shape.size(), array.shape.data(), owner));
}

void bind_coco_file(nb::module_& module) {
  nb::class_<CocoRows>(module, "CocoRows")
      .def(
          "__init__",
          [](CocoRows* self, nb::handle coco, bool truth, const std::string& iou_type,
             nb::handle image_ids, const std::optional<nb::set>& categories) {
            const nb::object kept = categories ? nb::object(*categories) : nb::none();
            new (self) CocoRows(
                rows_from_dicts(coco, {to_side(truth), to_iou_type(iou_type), image_ids, kept}));
          },
          "coco"_a, "truth"_a, "iou_type"_a, "image_ids"_a, "categories"_a.none())
      .def_ro("exact", &CocoRows::exact);

  nb::class_<CocoFile>(module, "CocoFile")
      .def(
          "__init__",
          [](CocoFile* self, const std::filesystem::path& path, bool truth) {
            const Unlocked unlocked;
            new (self) CocoFile(detail::Input(path), to_side(truth), detail::thread_count(0));
          },
          "path"_a, "truth"_a)
      .def_prop_ro("regular", &CocoFile::regular)
      .def_prop_ro("name", &CocoFile::name)
      .def("text",
           [](const CocoFile& self) {
             const CocoFile::Text text = (Unlocked(), self.text());
             return nb::make_tuple(copied_bytes(text.json), text.rebuilt);
           })
      .def("member",
           [](const CocoFile& self, const std::string& key) {
             const std::optional<std::string_view> text = self.member(key);
             return text ? std::optional(copied_bytes(*text)) : std::nullopt;
           })
      .def("image_ids", &CocoFile::image_ids)
      .def(
          "rows",
          [](const CocoFile& self, const std::string& iou_type) {
            return self.rows(to_iou_type(iou_type), detail::thread_count(0));
          },
          ReleaseGil())
      .def("__deepcopy__", [](const nb::object& self, nb::handle) { return self; })
      .def("__getstate__",
           [](const CocoFile& self) {
             return nb::make_tuple(copied_bytes(self.text().json), self.name(),
                                   self.side() == detail::Side::kTruth);
           })
      .def("__setstate__", [](CocoFile& self, const nb::tuple& state) {
        const auto text = nb::cast<nb::bytes>(state[0]);
        new (&self) CocoFile(
            detail::Input(std::string(text.c_str(), text.size()), nb::cast<std::string>(state[1])),
            to_side(nb::cast<bool>(state[2])), detail::thread_count(0));
      });
}

}  // namespace

void bind_compat(nb::module_& module) {
  bind_coco_file(module);
  nb::class_<CocoComparison>(module, "CocoComparison")
      .def(
          "__init__",
          [](CocoComparison* self, const CocoRows& truth, const CocoRows& found,
             const std::string& iou_type, nb::handle image_ids, nb::handle category_ids,
             bool all_categories, const std::vector<double>& thresholds,
             const std::vector<std::array<double, 2>>& ranges, const std::vector<uint32_t>& caps,
             bool class_agnostic, const std::vector<double>& sigmas, bool lvis_style,
             std::optional<double> dilation_ratio, bool scale_from_box) {
            detail::CocoComparisonOptions options{to_iou_type(iou_type),
                                                  to_ids(image_ids, "imgIds"),
                                                  to_ids(category_ids, "catIds"),
                                                  all_categories,
                                                  {thresholds, {}, {}, caps, class_agnostic},
                                                  sigmas,
                                                  lvis_style,
                                                  detail::thread_count(0),
                                                  dilation_ratio,
                                                  scale_from_box};
            for (const auto& [low, high] : ranges) options.grid.ranges.push_back({"", low, high});
            const Unlocked unlocked;
            new (self) CocoComparison(truth, found, options);
          },
          "truth"_a, "found"_a, "iou_type"_a, "image_ids"_a, "category_ids"_a, "all_categories"_a,
          "thresholds"_a, "ranges"_a, "caps"_a, "class_agnostic"_a, "sigmas"_a, "lvis_style"_a,
          "dilation_ratio"_a.none(), "scale_from_box"_a)
      .def("curves",
           [](const CocoComparison& self, const std::vector<double>& recall_thresholds) {
             const detail::GridCurves curves = (Unlocked(), self.curves(recall_thresholds));
             return nb::make_tuple(writable_array(curves.precision), writable_array(curves.recall),
                                   writable_array(curves.scores));
           })
      .def("warnings", &CocoComparison::warnings, "ap"_a.none());
}

}  // namespace boresight::python

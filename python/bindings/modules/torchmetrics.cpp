// The engine of boresight.torchmetrics. Its states are lists of arrays of bytes.
#include "bindings/array_view.h"
#include "boresight/compat/torchmetrics/compute.h"
#include "boresight/compat/torchmetrics/shapes.h"
#include "boresight/compat/torchmetrics/state.h"
#include "boresight/compat/torchmetrics/update.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::python {
namespace {

namespace metric = detail::torchmetrics;
using StateArrays =
    std::vector<nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;

std::vector<std::string_view> state_views(const StateArrays& arrays) {
  std::vector<std::string_view> views;
  for (const auto& array : arrays)
    views.push_back(detail::bytes_of<uint8_t>({array.data(), array.size()}));
  return views;
}

nb::bytearray state_chunk(const std::string& bytes) {
  return nb::bytearray(bytes.data(), bytes.size());
}

void add_dense_masks(nb::handle object, metric::Rows& rows, size_t threads) {
  const HostArray array = host_array(object, "masks");
  if (array.ndim() != 3 || array.itemsize() != 1 ||
      std::max(array.shape(1), array.shape(2)) > detail::kMaxMaskPixels)
    detail::fail("{}: masks of the shape {} must be bytes, [N, H, W]", rows.name, shape_of(array));
  std::vector<detail::DenseMask> masks;
  for (int64_t i = 0; std::cmp_less(i, array.shape(0)); ++i) {
    masks.push_back({static_cast<const uint8_t*>(array.data()) + i * array.stride(0),
                     static_cast<uint32_t>(array.shape(1)), static_cast<uint32_t>(array.shape(2)),
                     array.stride(1), array.stride(2)});
  }
  const Unlocked unlocked;
  rows.add_masks(masks, threads);
}

// `given` is a Columns of _torchmetrics/inputs.py.
void read_metric_rows(nb::handle given, metric::Rows& rows, size_t threads) {
  const auto column = [&](const char* name) {
    const nb::object values = given.attr(name);
    return values.is_none() ? std::vector<double>()
                            : elements<double>(host_array(values, name), name);
  };
  rows.counts = nb::cast<std::vector<uint32_t>>(given.attr("counts"));
  rows.box_digits = nb::cast<std::vector<int>>(given.attr("box_digits"));
  rows.labels = column("labels");
  rows.boxes = column("boxes");
  rows.scores = column("scores");
  rows.crowds = column("crowds");
  rows.areas = column("areas");
  for (const nb::handle masks : given.attr("masks")) add_dense_masks(masks, rows, threads);
}

nb::tuple update_metric(const metric::Options& options, nb::handle preds, nb::handle target,
                        int threads) {
  metric::Batch batch;
  read_metric_rows(preds, batch.preds, detail::thread_count(threads));
  read_metric_rows(target, batch.target, detail::thread_count(threads));
  std::string warning;
  std::string matches;
  std::string shapes;
  {
    const Unlocked unlocked;
    warning = prepare(batch, options);
    matches = match_batch(batch, options);
    if (options.keeps_shapes()) shapes = write_shapes(batch);
  }
  return nb::make_tuple(state_chunk(matches), state_chunk(shapes), warning);
}

nb::dict shape_results(metric::ShapeResults& results) {
  nb::dict metrics;
  for (const Metric& one : results.metrics) metrics[one.name.c_str()] = one.value;
  nb::dict ious;
  for (auto& [image, label, columns, values] : results.ious) {
    const std::vector shape = {values.size() / columns, columns};
    ious[nb::make_tuple(image, label)] = to_numpy(std::move(values), shape);
  }
  nb::dict out;
  out["metrics"] = metrics;
  out["class_ap"] = results.class_ap;
  out["class_ar"] = results.class_ar;
  out["ious"] = ious;
  out["precision"] = array_view(results.curves.precision);
  out["recall"] = array_view(results.curves.recall);
  out["scores"] = array_view(results.curves.scores);
  return out;
}

nb::dict compute_metric(const metric::Options& options, const StateArrays& state, int threads) {
  metric::Results results;
  {
    const Unlocked unlocked;
    results = compute(state_views(state), options, detail::thread_count(threads));
  }
  nb::dict out;
  out["images"] = results.images;
  out["labels"] = results.labels;
  out["blank"] = results.blank;
  out["bbox"] = shape_results(results.boxes);
  out["segm"] = shape_results(results.masks);
  return out;
}

}  // namespace

void bind_torchmetrics(nb::module_& module) {
  nb::class_<metric::Options>(module, "TorchmetricsEngine")
      .def(
          "__init__",
          [](metric::Options* self, std::vector<double> iou_thresholds,
             std::vector<double> rec_thresholds, std::vector<uint32_t> caps,
             std::string_view box_format, bool boxes, bool masks, bool micro, bool class_metrics,
             bool extended_summary, bool keep_masks, bool faster) {
            if (iou_thresholds.empty() || rec_thresholds.empty() || caps.size() != 3)
              detail::fail("give one threshold or more of each kind, and three caps");
            new (self) metric::Options{{.thresholds = std::move(iou_thresholds),
                                        .recall_thresholds = std::move(rec_thresholds),
                                        .caps = std::move(caps)},
                                       box_format == "xyxy"   ? metric::BoxFormat::kXyxy
                                       : box_format == "xywh" ? metric::BoxFormat::kXywh
                                                              : metric::BoxFormat::kCxcywh,
                                       boxes,
                                       masks,
                                       micro,
                                       class_metrics,
                                       extended_summary,
                                       keep_masks,
                                       faster};
          },
          "iou_thresholds"_a, "rec_thresholds"_a, "caps"_a, "box_format"_a, "boxes"_a, "masks"_a,
          "micro"_a, "class_metrics"_a, "extended_summary"_a, "keep_masks"_a, "faster"_a)
      .def("update", update_metric)
      .def("compute", compute_metric)
      .def("interleave",
           [](const metric::Options& options, const StateArrays& ranks) {
             return state_chunk(interleave(state_views(ranks), options));
           })
      .def_static("write_coco", [](const StateArrays& shapes, const std::filesystem::path& preds,
                                   const std::filesystem::path& target) {
        const Unlocked unlocked;
        const metric::CocoTexts texts = metric::coco_texts(state_views(shapes));
        detail::write_file(preds, texts.preds);
        detail::write_file(target, texts.target);
      });
}

}  // namespace boresight::python

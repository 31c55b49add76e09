#include "boresight/infer/detector.h"

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/infer/combine.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/tensor.h"

namespace boresight {
namespace detail {
namespace {

// The same settings, for one pass over the whole image.
DetectorConfig untiled(const DetectorConfig& config) {
  return {config.input,   config.preset,         config.head, config.nms,
          config.nms_iou, config.max_detections, config.clip};
}

}  // namespace
}  // namespace detail

Detector::Detector(std::shared_ptr<Backend> backend, const Settings& settings, int threads)
    : pipeline_(std::make_shared<detail::Pipeline>(std::move(backend), settings, threads)) {}

Detector::Detector(const std::filesystem::path& model, const Settings& settings, int threads)
    : Detector(open_onnxruntime(model, {.threads = threads}), settings, threads) {}

std::vector<Detection> Detector::detect(const ImageView& image) const {
  return std::move(detect(std::span(&image, 1))[0]);
}

std::vector<std::vector<Detection>> Detector::detect(std::span<const ImageView> images) const {
  return pipeline_->boxes_in({.count = images.size(),
                              .name = [](size_t i) { return detail::str("image {}", i + 1); },
                              .load = [&](size_t i, Image& /*storage*/) { return images[i]; }});
}

std::vector<std::vector<Detection>> Detector::detect(
    std::span<const std::filesystem::path> files) const {
  const auto name = [&](size_t i) { return detail::printable(files[i].native()); };
  const auto load = [&](size_t i, Image& storage) {
    detail::decode_into(detail::read_file(files[i]), files[i].native(), storage);
    return storage.view();
  };
  return pipeline_->boxes_in({files.size(), name, load});
}

Tensor Detector::preprocess(const ImageView& image) const {
  const detail::View view = make_plan(detail::untiled(pipeline_->config), image.size).views[0];
  std::vector<float> values(3 * view.input.area());
  fill_input(pipeline_->config.input, image, view, values.data());
  return Tensor::from("", {1, 3, view.input.height, view.input.width}, std::move(values));
}

std::vector<Detection> Detector::postprocess(std::span<const Tensor> outputs,
                                             ImageSize image) const {
  const detail::DetectorConfig config = detail::untiled(pipeline_->config);
  const detail::Plan plan = make_plan(config, image);
  const std::vector<Tensor> floats = detail::as_floats(outputs);
  const detail::View& view = plan.views[0];
  std::vector<detail::Table> found;
  found.push_back(
      select_detections(config, view, image, config.head->decode({floats, 1, 0, view.input})));
  return boxes_of(combine_views(config, plan, std::move(found)));
}

const std::shared_ptr<Backend>& Detector::backend() const { return pipeline_->backend; }

}  // namespace boresight

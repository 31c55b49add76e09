#include "boresight/infer/detector.h"

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/infer/choose.h"
#include "boresight/infer/combine.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/tensor.h"
#include "boresight/labels/instances.h"

namespace boresight {
namespace detail {
namespace {

// The same settings, for one pass over the whole image.
DetectorConfig untiled(const DetectorConfig& config) {
  DetectorConfig whole{config.input,   config.preset,         config.head, config.nms,
                       config.nms_iou, config.max_detections, config.clip};
  whole.nms_was_asked = config.nms_was_asked;
  whole.model.classes = config.model.classes;
  return whole;
}

Feed feed_of(std::span<const ImageView> images) {
  return {.count = images.size(),
          .name = [](size_t i) { return str("image {}", i + 1); },
          .load = [images](size_t i, Image& /*storage*/) { return images[i]; }};
}

}  // namespace

Detector Pipeline::on(const Detector& detector, std::shared_ptr<Backend> other) {
  Detector twin = detector;
  twin.pipeline_ = std::make_shared<Pipeline>(std::move(other), of(detector).config,
                                              static_cast<int>(of(detector).threads));
  return twin;
}

Detections Pipeline::detections_in(Feed feed) {
  Table all{.source = "detections", .row_noun = "detection"};
  for (size_t i = 0; i < config.model.names.size(); ++i)
    all.list_category(i).name = config.model.names[i];
  std::vector<ImageSize> sizes(feed.count);
  feed.load = [&sizes, load = feed.load](size_t index, Image& storage) {
    const std::optional<ImageView> pixels = load(index, storage);
    if (pixels) sizes[index] = pixels->size;
    return pixels;
  };
  feed.deliver = [&](size_t index, Table found, size_t /*classes*/) {
    ImageInfo& image = all.list_image(index);
    image.width = sizes[index].width;
    image.height = sizes[index].height;
    found.rename_images([&](const Id&) { return Id(index); });
    append_rows(all, std::move(found));
  };
  run(feed);
  return std::move(all).into_detections();
}

}  // namespace detail

Detector::Detector(std::shared_ptr<Backend> backend, const Settings& settings, int threads)
    : Detector(std::move(backend), nullptr, settings, threads) {}

Detector::Detector(std::shared_ptr<Backend> backend, std::shared_ptr<const Decoder> decoder,
                   const Settings& settings, int threads) {
  if (!backend) detail::fail("a Detector needs a backend, and was given none");
  detail::DetectorConfig config = detail::configure(*backend, settings, std::move(decoder));
  pipeline_ = std::make_shared<detail::Pipeline>(std::move(backend), std::move(config), threads);
}

Detector::Detector(const std::filesystem::path& model, const Settings& settings, int threads)
    : Detector(open_onnxruntime(model, {.threads = threads}), settings, threads) {}

std::vector<Detection> Detector::detect(const ImageView& image) const {
  return std::move(detect(std::span(&image, 1))[0]);
}

std::vector<std::vector<Detection>> Detector::detect(std::span<const ImageView> images) const {
  return pipeline_->boxes_in(detail::feed_of(images));
}

Detections Detector::detections(std::span<const ImageView> images) const {
  return pipeline_->detections_in(detail::feed_of(images));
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

std::string Detector::description() const { return pipeline_->config.description; }

}  // namespace boresight

// From images to detections: preprocessing, a network, output decoding and NMS.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "boresight/core/settings.h"
#include "boresight/geometry/detection.h"
#include "boresight/image/image.h"
#include "boresight/infer/backend.h"
#include "boresight/infer/decoder.h"
#include "boresight/labels/labels.h"

namespace boresight {

namespace detail {
class Pipeline;
}

/// Results come best first, and do not depend on `threads` (0 means all CPUs). Calls from several
/// threads take turns. A model that does not fit its preset throws InvalidInput with both shapes.
class Detector {
 public:
  /// `settings` may name a preset and override any of its values, as in
  /// {{"preset", "yolox"}, {"min_score", 0.3}, {"tile", 640}}. docs/models.md lists them.
  /// Where the model's metadata does not tell enough, this runs it once on a blank image.
  Detector(std::shared_ptr<Backend> backend, const Settings& settings, int threads = 0);
  /// An ONNX file, on the CPU.
  Detector(const std::filesystem::path& model, const Settings& settings, int threads = 0);
  /// `decoder` reads the outputs. The preset, by default "yolov8", gives only the other settings.
  Detector(std::shared_ptr<Backend> backend, std::shared_ptr<const Decoder> decoder,
           const Settings& settings, int threads = 0);

  /// With masks, keypoints or rotated boxes where the model has them. An image's id is its place
  /// in `images`, and a category's id is the class's index.
  [[nodiscard]] Detections detections(std::span<const ImageView> images) const;

  [[nodiscard]] std::vector<Detection> detect(const ImageView& image) const;
  /// With more than one thread, the work around the network overlaps it.
  [[nodiscard]] std::vector<std::vector<Detection>> detect(std::span<const ImageView> images) const;
  [[nodiscard]] std::vector<std::vector<Detection>> detect(
      std::span<const std::filesystem::path> files) const;

  /// What the network is given for a whole image: [1, 3, height, width].
  [[nodiscard]] Tensor preprocess(const ImageView& image) const;
  /// The boxes in the network's outputs for preprocess() of an image of this size. Like
  /// preprocess(), it never waits for another call.
  [[nodiscard]] std::vector<Detection> postprocess(std::span<const Tensor> outputs,
                                                   ImageSize image) const;

  [[nodiscard]] const std::shared_ptr<Backend>& backend() const;
  /// One line: the preset, why it was chosen, and the preprocessing.
  [[nodiscard]] std::string description() const;

 private:
  friend class detail::Pipeline;
  std::shared_ptr<detail::Pipeline> pipeline_;
};

}  // namespace boresight

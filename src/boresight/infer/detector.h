// From images to boxes: preprocessing, a network, output decoding and NMS.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "boresight/core/settings.h"
#include "boresight/geometry/detection.h"
#include "boresight/image/image.h"
#include "boresight/infer/backend.h"

namespace boresight {

namespace detail {
class Pipeline;
}

/// Results come best first, and do not depend on `threads` (0 means all CPUs). Calls from several
/// threads take turns. A model that does not fit its preset throws InvalidInput with both shapes.
class Detector {
 public:
  /// `settings` names a preset and overrides any of its values, as in
  /// {{"preset", "yolox"}, {"min_score", 0.3}, {"tile", 640}}. docs/predict.md lists them.
  Detector(std::shared_ptr<Backend> backend, const Settings& settings, int threads = 0);
  /// An ONNX file, on the CPU.
  Detector(const std::filesystem::path& model, const Settings& settings, int threads = 0);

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

 private:
  friend class detail::Pipeline;
  std::shared_ptr<detail::Pipeline> pipeline_;
};

}  // namespace boresight

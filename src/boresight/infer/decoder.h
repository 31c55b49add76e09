// Reading the outputs of a model that no preset knows.
#pragma once

#include <span>
#include <vector>

#include "boresight/core/image_size.h"
#include "boresight/geometry/detection.h"
#include "boresight/infer/backend.h"

namespace boresight {

/// N detections, in the pixels of the network's input. Leave empty the shapes that you do not have.
struct Decoded {
  std::vector<Detection> boxes;
  /// [N, height, width], each stretched over the whole input. Inside its box, what is above 0.5 is
  /// foreground.
  Tensor masks;
  Tensor keypoints;  ///< [N, K, 3]: x, y and confidence.
  /// [N, 5]: the centre, the width, the height, and the angle in radians from the x axis towards
  /// the y axis. Their bounds replace the corners in `boxes`.
  Tensor rotated_boxes;
};

/// A Detector does the rest: `min_score`, NMS, tiles, and the way back to the image's pixels.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// `outputs` are float32, and one image's: those that have a batch axis keep it, with a size of
  /// 1. Several threads may call this at once.
  [[nodiscard]] virtual Decoded decode(std::span<const Tensor> outputs, ImageSize input) const = 0;
};

}  // namespace boresight

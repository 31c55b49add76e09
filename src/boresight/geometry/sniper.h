// SNIPER's chips for inference, and the joining of their detections, as in PaddleDetection.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "boresight/core/image_size.h"
#include "boresight/geometry/detection.h"

namespace boresight {

struct SniperOptions {
  /// The image is scaled so that its longer side has each of these lengths, and cut into chips.
  std::vector<int> target_sizes = {2000, 1000};
  /// For each of them: a box stays if its longer side, as a share of the image's, is at least the
  /// first and below the second. 0 or less is no limit.
  std::vector<std::array<double, 2>> valid_ranges = {{-1, 0.1}, {0.08, -1}};
  int chip_size = 512;
  int chip_stride = 200;
  double nms_iou = 0.5;      ///< Across all classes, with sides one pixel longer.
  size_t max_per_image = 0;  ///< 0 is no limit.
  /// PaddleDetection clips the wrong columns: the class, the score, x1 and y1. This does too.
  bool reference_clipping = false;

  /// Throws InvalidInput for values that cannot be used.
  void check() const;
};

struct Chip {
  std::array<float, 4> xyxy{};  ///< In the image's own pixels.
  size_t scale_index = 0;       ///< Its place in `target_sizes`.
};

/// Scale by scale, row by row. A last strip of up to 20 scaled pixels may stay uncovered.
[[nodiscard]] std::vector<Chip> sniper_chips(ImageSize image, const SniperOptions& options = {});

/// `found` has an entry for each of sniper_chips(), in the image's pixels but measured from the
/// chip's corner. The result is in the order of chips, or best first if `max_per_image` cut it.
[[nodiscard]] std::vector<Detection> merge_chips(ImageSize image,
                                                 std::span<const std::vector<Detection>> found,
                                                 const SniperOptions& options = {});

}  // namespace boresight

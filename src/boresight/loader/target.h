// What a dataset gives for a sample beside its pixels, and the pixels' type.
#pragma once

#include <cstdint>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/image/image.h"

namespace boresight {

enum class PixelType { kFloat32, kUint8 };

/// What is known of an image, or of a clip's key frame, which is its last.
struct ClipTarget {
  Id frame_id;
  ImageSize frame_size;           ///< Before cropping and resizing.
  std::vector<float> boxes_xyxy;  ///< N x 4, as fractions of the sample's width and height.
  /// Classes count from 0. N of them or, for a multi-label dataset, N x class_count() flags.
  std::vector<int64_t> labels;

  /// An ImageDataset fills the one that its `shapes` names. Coordinates are fractions here too.
  std::vector<uint8_t> masks;        ///< N x H x W, 0 or 1.
  std::vector<float> keypoints;      ///< N x K x 3: x, y and visibility. Zeros if out of view.
  std::vector<float> rotated_boxes;  ///< N x 4 x 2: corners, which may lie outside the sample.
};

}  // namespace boresight

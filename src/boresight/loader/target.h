// What a dataset gives for a sample beside its pixels, and the pixels' type.
#pragma once

#include <cstdint>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/image/image.h"

namespace boresight {

enum class PixelType { kFloat32, kUint8 };

/// What is known of a clip's key frame, which is its last.
struct ClipTarget {
  Id frame_id;
  ImageSize frame_size;           ///< Before cropping and resizing.
  std::vector<float> boxes_xyxy;  ///< N x 4, as fractions of the clip's width and height.
  /// Classes count from 0. N of them or, for a multi-label dataset, N x class_count() flags.
  std::vector<int64_t> labels;
};

}  // namespace boresight

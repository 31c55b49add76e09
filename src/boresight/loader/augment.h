// YOWOv2's augmentation: what is drawn for a clip, and what that does to its boxes.
#pragma once

#include "boresight/image/rows.h"
#include "boresight/loader/clip_index.h"

namespace boresight::detail {

/// One draw, for all the frames of a clip.
struct ClipView {
  PixelRect crop;  ///< It may reach beyond the frame.
  bool mirrored = false;
  ColorShift colors;
};

/// The frames from one of a clip to the next. It comes first, as it needs no frame's size.
[[nodiscard]] int draw_stride(const ClipOptions& options, uint64_t seed);

/// Without `augment`, the whole frame as it is.
[[nodiscard]] ClipView draw_view(const ClipOptions& options, ImageSize frame, uint64_t seed);

/// Augmenting clamps the boxes to the crop, and drops those that it leaves under a pixel wide.
[[nodiscard]] ClipTarget target_in_view(const ClipIndex& index, const KeyFrame& key,
                                        ImageSize frame, const ClipView& view);

}  // namespace boresight::detail

// Tubes: boxes that follow one action through a video. As in YOWO and YOWOv2.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "boresight/geometry/box.h"

namespace boresight::detail {

struct FrameBox {
  uint32_t frame;
  Corners box;
  double score = 0;
};

struct Tube {
  /// `boxes` must not be empty, and their frames must rise.
  explicit Tube(std::vector<FrameBox> boxes);

  std::vector<FrameBox> path;
  double score;  ///< The mean of its boxes'.
};

/// The mean box IoU over the frames that both span, times the IoU of their spans. A frame in which
/// either has no box adds 0, and so does an overlap of a single frame.
[[nodiscard]] double tube_iou(const Tube& a, const Tube& b);

/// Up to three tubes, each from frame `first` to `last`, through one class's `boxes`, which are in
/// order of frame. Tubes that overlap a better one are dropped.
[[nodiscard]] std::vector<Tube> link_tubes(std::span<const FrameBox> boxes, uint32_t first,
                                           uint32_t last);

}  // namespace boresight::detail

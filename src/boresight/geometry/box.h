// Axis-aligned boxes in continuous pixel coordinates.
#pragma once

#include <algorithm>

namespace boresight::detail {

struct Box {
  double x, y, w, h;

  [[nodiscard]] double area() const { return w * h; }
};

struct Corners {
  double x1, y1, x2, y2;
};

[[nodiscard]] inline Box box_from(const Corners& c) {
  return {c.x1, c.y1, c.x2 - c.x1, c.y2 - c.y1};
}
[[nodiscard]] inline Corners corners_of(const Box& b) { return {b.x, b.y, b.x + b.w, b.y + b.h}; }

/// COCO's IoU, in pycocotools' order of operations. For a crowd, the share of `found` inside it.
[[nodiscard]] inline double box_iou(const Box& found, const Box& object, bool crowd = false) {
  const double w = std::min(found.x + found.w, object.x + object.w) - std::max(found.x, object.x);
  const double h = std::min(found.y + found.h, object.y + object.h) - std::max(found.y, object.y);
  if (std::min(w, h) <= 0) return 0;
  const double overlap = w * h;
  return overlap / (crowd ? found.area() : found.area() + object.area() - overlap);
}

}  // namespace boresight::detail

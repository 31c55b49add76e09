// Drawing boxes with short labels, and the masks, outlines and points that go with them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "boresight/image/image.h"

namespace boresight::detail {

using Rgb = std::array<uint8_t, 3>;

/// A bright colour for a class. Neighbouring numbers get colours that are far apart.
[[nodiscard]] Rgb class_color(uint64_t number);

struct DrawnBox {
  std::array<double, 4> xyxy;  ///< In pixels. A box that is not finite is left out.
  std::string label;           ///< May be empty. Characters beyond ASCII are drawn as "?".
  Rgb color = class_color(0);
  /// Each x1, y1, x2, y2. A point is a line of no length, and is drawn thicker.
  std::vector<std::array<double, 4>> lines;
  bool framed = true;  ///< If not, the box only places the label.
  /// Pairs of a first pixel and one past the last, numbered column by column. They are tinted.
  std::vector<uint32_t> mask;
};

/// Adds the points of x, y, confidence, ... that reach 0.5, and for COCO's 17 points the limbs.
void add_pose_lines(std::span<const double> pose, DrawnBox& box);
/// Shows a closed shape of x, y, x, y, ... in place of the box's frame.
void add_outline(std::span<const double> ring, DrawnBox& box);

/// Draws every mask, then every outline, clipped to the image, and then every label. Lines and
/// letters grow with the image.
void draw_boxes(Image& image, std::span<const DrawnBox> boxes);

}  // namespace boresight::detail

// Drawing boxes with short labels.
#pragma once

#include <array>
#include <span>
#include <string>

#include "boresight/image/image.h"

namespace boresight::detail {

using Rgb = std::array<uint8_t, 3>;

/// A bright colour for a class. Neighbouring numbers get colours that are far apart.
[[nodiscard]] Rgb class_color(uint64_t number);

struct DrawnBox {
  std::array<double, 4> xyxy;  ///< In pixels. A box that is not finite is left out.
  std::string label;           ///< May be empty. Characters beyond ASCII are drawn as "?".
  Rgb color = class_color(0);
};

/// Draws every outline, clipped to the image, and then every label. Lines and letters grow with
/// the image.
void draw_boxes(Image& image, std::span<const DrawnBox> boxes);

}  // namespace boresight::detail

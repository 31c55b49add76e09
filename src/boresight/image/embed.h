// Pictures inside HTML pages.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "boresight/image/image.h"

namespace boresight::detail {

/// A JPEG in Base64, shrunk if a side is longer than `longest_side`, and further if the text would
/// be longer than `most_bytes`. The smallest JPEG takes about 900.
[[nodiscard]] std::string jpeg_base64(const ImageView& image, int longest_side,
                                      size_t most_bytes = SIZE_MAX);

struct Crop {
  PixelRect region;  ///< The part of the image that it shows.
  std::string jpeg;  ///< As from jpeg_base64.
};

/// A square around a box, with a margin, moved and cut to lie inside the image. The box may have
/// negative sides, or lie outside.
[[nodiscard]] Crop crop_around(const ImageView& image, const std::array<double, 4>& box_xywh,
                               int longest_side = 200, size_t most_bytes = SIZE_MAX);

}  // namespace boresight::detail

// Pictures inside HTML pages.
#pragma once

#include <string>

#include "boresight/image/image.h"

namespace boresight::detail {

/// A JPEG in Base64, shrunk if a side is longer than `longest_side`.
[[nodiscard]] std::string jpeg_base64(const ImageView& image, int longest_side);

}  // namespace boresight::detail

#include "boresight/image/embed.h"

#include <algorithm>
#include <cmath>

#include "boresight/image/codec.h"
#include "boresight/image/resize.h"
#include "boresight/io/base64.h"

namespace boresight::detail {

std::string jpeg_base64(const ImageView& image, int longest_side) {
  const auto [width, height] = image.size;
  const double scale = std::min(1.0, static_cast<double>(longest_side) / std::max(width, height));
  const auto scaled = [&](int side) { return std::max<int>(1, std::lround(side * scale)); };
  return encode_base64(
      encode_jpeg(resize(image, {scaled(width), scaled(height)}, Filter::kBicubic), 80));
}

}  // namespace boresight::detail

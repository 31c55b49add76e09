#include "boresight/image/embed.h"

#include <algorithm>
#include <cmath>

#include "boresight/image/codec.h"
#include "boresight/image/resize.h"
#include "boresight/io/base64.h"

namespace boresight::detail {

std::string jpeg_base64(const ImageView& image, int longest_side, size_t most_bytes) {
  constexpr int kSmallestSide = 16;
  const auto [width, height] = image.size;
  const int longest = std::max(width, height);
  for (double side = std::min(longest, longest_side);;) {
    const auto scaled = [&](int own) {
      return std::max<int>(1, std::lround(own * side / longest));
    };
    // Where bytes are short, they are better spent on pixels than on quality.
    const int quality =
        most_bytes / scaled(width) > static_cast<size_t>(scaled(height) / 3) ? 80 : 60;
    std::string text = encode_base64(
        encode_jpeg(resize(image, {scaled(width), scaled(height)}, Filter::kBicubic), quality));
    if (text.size() <= most_bytes || side <= kSmallestSide) return text;
    side *=
        0.93 * std::pow(static_cast<double>(most_bytes) / static_cast<double>(text.size()), 0.6);
  }
}

Crop crop_around(const ImageView& image, const std::array<double, 4>& box_xywh, int longest_side,
                 size_t most_bytes) {
  constexpr double kLeastSide = 48;
  const auto [x, y, w, h] = box_xywh;
  // fmin and fmax pass over NaN.
  const double side = std::fmax(1.4 * std::fmax(std::abs(w), std::abs(h)), kLeastSide);
  const auto span = [&](double centre, int extent) {
    const double length = std::round(std::fmin(side, extent));
    const double start = std::fmin(std::fmax(centre - length / 2, 0), extent - length);
    return std::pair(static_cast<int>(start), static_cast<int>(length));
  };
  const auto [left, width] = span(x + w / 2, image.size.width);
  const auto [top, height] = span(y + h / 2, image.size.height);
  const PixelRect region{left, top, width, height};
  return {region, jpeg_base64(image.crop(region), longest_side, most_bytes)};
}

}  // namespace boresight::detail

#include "boresight/image/embed.h"

#include <algorithm>
#include <cmath>

#include "boresight/image/codec.h"
#include "boresight/image/resize.h"

namespace boresight::detail {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= static_cast<uint8_t>(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

std::string jpeg_base64(const ImageView& image, int longest_side) {
  const auto [width, height] = image.size;
  const double scale = std::min(1.0, static_cast<double>(longest_side) / std::max(width, height));
  const auto scaled = [&](int side) { return std::max<int>(1, std::lround(side * scale)); };
  return base64(encode_jpeg(resize(image, {scaled(width), scaled(height)}, Filter::kBicubic), 80));
}

}  // namespace boresight::detail

#include "boresight/geometry/rle_text.h"

#include <algorithm>

namespace boresight::detail {

std::string encode_rle_text(std::span<const uint32_t> counts) {
  std::string text;
  for (size_t i = 0; i < counts.size(); ++i) {
    int64_t number = int64_t{counts[i]} - (i > 2 ? counts[i - 2] : 0);
    for (; number < -16 || number > 15; number >>= 5)
      text += static_cast<char>('0' + 32 + (number & 31));
    text += static_cast<char>('0' + (number & 31));
  }
  return text;
}

std::string_view RleTextDecoder::pad(std::string_view text) {
  if (padded_.size() < text.size() + 2 * kRlePadding) padded_.resize(text.size() + 2 * kRlePadding, '0');
  char* const start = padded_.data() + kRlePadding;
  std::fill_n(std::ranges::copy(text, start).out, kRlePadding, '0');
  return {start, text.size()};
}

std::optional<RleTextDecoder::Decoded> RleTextDecoder::decode_padded(std::string_view text) {
  if (text.empty()) return Decoded{};
  if (numbers_.size() < text.size() + 2 * kRlePadding) numbers_.resize(text.size() + 2 * kRlePadding);
  uint32_t* const numbers = numbers_.data();
  if (Decoded decoded{}; decode_rle_quickly(text, numbers, decoded)) return decoded;

  constexpr int kLongest = 7;  // Characters in a 32-bit difference.
  size_t count = 0;
  uint64_t number = 0;
  int length = 0;
  for (const char character : text) {
    const unsigned bits = static_cast<uint8_t>(character - '0');
    if (bits > 63 || length == kLongest) return std::nullopt;
    number |= uint64_t{bits & 31} << 5 * length++;
    if (bits > 31) continue;
    numbers[count++] = number - (uint64_t{bits >> 4} << 5 * length);
    number = length = 0;
  }
  if (length > 0) return std::nullopt;

  // The numbers become edges in place. A negative count wraps, and so spoils the sum.
  uint64_t pixel = numbers[0];
  uint32_t foreground = 0;
  uint32_t background = 0;
  uint32_t area = 0;
  size_t i = 1;
  for (; i + 1 < count; i += 2) {
    area += foreground += numbers[i];
    background += numbers[i + 1];
    numbers[i] = pixel += foreground;
    numbers[i + 1] = pixel += background;
  }
  if (i < count) {
    area += foreground += numbers[i];
    numbers[i] = pixel += foreground;
  }
  return Decoded{{numbers, count & ~size_t{1}}, pixel, area};
}

}  // namespace boresight::detail

#include "boresight/geometry/rle_text.h"

#include <cstring>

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

std::optional<RleTextDecoder::Decoded> RleTextDecoder::decode(std::string_view text) {
  if (text.empty()) return Decoded{};
  if (padded_.size() < text.size() + 2 * kRlePadding) {
    padded_.resize(text.size() + 2 * kRlePadding, '0');
    numbers_.resize(padded_.size());
  }
  uint8_t* const start = padded_.data() + kRlePadding;
  std::memcpy(start, text.data(), text.size());
  std::memset(start + text.size(), '0', kRlePadding);
  uint32_t* const numbers = numbers_.data();
  const size_t count = unpack_rle_numbers(start, text.size(), numbers);
  if (count == SIZE_MAX) return std::nullopt;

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

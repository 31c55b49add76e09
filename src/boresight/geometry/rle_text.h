// COCO's compressed form of a mask's counts.
//
// A character holds 48 plus six bits: five of data, lowest first, and 0x20 if more follow. The top
// data bit of a number's last character is its sign. From the fourth on, each number is the
// difference from the count two places back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "boresight/geometry/mask.h"

namespace boresight::detail {

[[nodiscard]] std::string encode_rle_text(std::span<const uint32_t> counts);

/// Reuses its buffers from call to call. Not thread-safe.
class RleTextDecoder {
 public:
  struct Decoded {
    EdgeView edges;   ///< Valid until the next call, and only if `pixels` is the mask's size.
    uint64_t pixels;  ///< The sum of the counts.
    uint32_t area;
  };

  /// Empty if a character is outside the alphabet, or a number is too long or unfinished.
  [[nodiscard]] std::optional<Decoded> decode(std::string_view text);

 private:
  std::vector<uint8_t> padded_;
  std::vector<uint32_t> numbers_;
};

/// The vector kernel. `text` needs kRlePadding bytes of '0' on both sides, and `numbers` room for
/// size + kRlePadding. Returns how many it wrote, or SIZE_MAX for invalid text.
inline constexpr size_t kRlePadding = 64;
size_t unpack_rle_numbers(const uint8_t* text, size_t size, uint32_t* numbers);

}  // namespace boresight::detail

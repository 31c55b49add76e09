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
  [[nodiscard]] std::optional<Decoded> decode(std::string_view text) { return decode_padded(pad(text)); }
  /// The same, for text with kRlePadding bytes of '0' on both sides.
  [[nodiscard]] std::optional<Decoded> decode_padded(std::string_view text);
  /// Such a copy, valid until the next call.
  [[nodiscard]] std::string_view pad(std::string_view text);

 private:
  std::string padded_;
  std::vector<uint32_t> numbers_;
};

inline constexpr size_t kRlePadding = 64;

/// The vector kernel, for padded text. `edges` needs room for its size + 2 * kRlePadding. False
/// for text that is invalid, or whose counts are too large for it: plain code judges those.
bool decode_rle_quickly(std::string_view text, uint32_t* edges, RleTextDecoder::Decoded& out);

}  // namespace boresight::detail

// The vector kernels under JsonScanner. They take only the commonest spellings, and stop before
// anything else, valid or not: the scanner's plain code judges that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace boresight::detail {

/// The kernels may load this many bytes on either side of the text.
inline constexpr size_t kJsonPadding = 64;

/// Fixed text, then a hole. The step after it in memory comes next; or if it does not fit, `other`.
struct PatternStep {
  enum Hole : uint8_t { kNumber, kWhole, kText, kNothing, kEnd };

  std::array<char, 32> text;
  uint32_t mask;  ///< A bit for each byte of the text.
  uint8_t size;
  Hole hole;
  uint16_t slot;   ///< Of the hole's value. At the end, the pattern's label.
  uint16_t other;  ///< 0 for none.
};

/// What was in the holes. A string leaves its offset in `text` and its size as two values.
struct PatternMatch {
  static constexpr size_t kTextRoom = 64 << 10;

  double* values;
  char* text;  ///< kJsonPadding bytes, kTextRoom, and three times kJsonPadding.
  uint32_t label;
};

struct JsonKernels {
  /// Reads up to `room` finite numbers, separated by commas and correctly rounded, and returns
  /// how many. Moves `at` to the end of the last.
  size_t (*read_numbers)(const char*& at, double* out, size_t room);
  /// The same, without converting them.
  size_t (*skip_numbers)(const char*& at, double* unused, size_t room);
  /// The first quote, backslash, control character or non-ASCII byte.
  const char* (*end_of_plain_text)(const char* at);
  /// The end of a record that fits the steps from the first to a kEnd, or else null.
  const char* (*match_record)(const PatternStep* steps, const char* at, PatternMatch& out);
};

/// The best for this CPU.
[[nodiscard]] JsonKernels json_kernels();

}  // namespace boresight::detail

// The vector kernels under JsonScanner. They take only the commonest spellings, and stop before
// anything else, valid or not: the scanner's plain code judges that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace boresight::detail {

/// The kernels may load this many bytes on either side of the text.
inline constexpr size_t kJsonPadding = 64;

/// The 32 bytes from index n on end in n bytes of 0xFF.
alignas(64) inline constexpr auto kTails = [] {
  std::array<uint8_t, 64> bytes{};
  for (size_t i = 32; i < 64; ++i) bytes[i] = 0xFF;
  return bytes;
}();

struct JsonKernels {
  /// Reads up to `room` finite numbers, separated by commas and correctly rounded, and returns
  /// how many. Moves `at` to the end of the last.
  size_t (*read_numbers)(const char*& at, double* out, size_t room);
  /// The same, without converting them.
  size_t (*skip_numbers)(const char*& at, double* unused, size_t room);
  /// The first quote, backslash, control character or non-ASCII byte.
  const char* (*end_of_plain_text)(const char* at);
};

/// The best for this CPU.
[[nodiscard]] JsonKernels json_kernels();

}  // namespace boresight::detail

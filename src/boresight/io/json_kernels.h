// The vector kernels under JsonScanner. They take only the commonest spellings, and stop before
// anything else, valid or not: the scanner's plain code judges that.
#pragma once

#include <cstddef>

namespace boresight::detail {

/// The kernels may load this many bytes on either side of the text.
inline constexpr size_t kJsonPadding = 64;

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

// NumPy's .npy files of numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace boresight::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NumberArray {
  std::vector<size_t> shape;
  std::vector<double> values;  ///< In row-major order.
};

struct NpyHeader {
  char kind = 0;    ///< NumPy's letter, with 'u' for bool.
  size_t size = 0;  ///< Of an element, in bytes.
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<size_t> shape;
};

/// Where the elements start, from a file's first kNpyPrefixSize bytes.
inline constexpr size_t kNpyPrefixSize = 12;
[[nodiscard]] size_t npy_data_offset(std::string_view prefix);

/// From the file's bytes up to its elements, or more. Throws InvalidInput, naming `name`.
[[nodiscard]] NpyHeader parse_npy_header(std::string_view bytes, const std::string& name);

/// Throws InvalidInput, naming `name`, for damaged bytes or an array of anything else.
[[nodiscard]] NumberArray parse_npy(std::string_view bytes, const std::string& name);

}  // namespace boresight::detail

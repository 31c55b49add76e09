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

/// Throws InvalidInput, naming `name`, for damaged bytes or an array of anything else.
[[nodiscard]] NumberArray parse_npy(std::string_view bytes, const std::string& name);

}  // namespace boresight::detail

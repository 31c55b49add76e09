// Summation in NumPy's order, on which the references' last bits depend.
#pragma once

#include <span>

namespace boresight::detail {

/// Equals `numpy.sum` of a contiguous array, bit for bit.
[[nodiscard]] inline double pairwise_sum(std::span<const double> values) {
  const size_t count = values.size();
  if (count > 128) {
    const size_t half = count / 2 / 8 * 8;
    return pairwise_sum(values.first(half)) + pairwise_sum(values.subspan(half));
  }
  double sum = 0;
  size_t i = 0;
  if (count >= 8) {
    double s[8] = {};
    for (; i + 8 <= count; i += 8) {
      for (size_t lane = 0; lane < 8; ++lane) s[lane] += values[i + lane];
    }
    sum = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
  }
  for (; i < count; ++i) sum += values[i];
  return sum;
}

}  // namespace boresight::detail

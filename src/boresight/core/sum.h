// Summation in NumPy's order, on which the references' last bits depend.
#pragma once

#include <span>
#include <utility>

namespace boresight::detail {

inline constexpr size_t kPairwiseBlock = 128;

/// Equals `numpy.sum` of a contiguous array, bit for bit. `next(n)` must point to its next n values,
/// where n is at most kPairwiseBlock.
[[nodiscard]] double pairwise_sum_of(size_t count, const auto& next) {
  if (count > kPairwiseBlock) {
    const size_t half = count / 2 / 8 * 8;
    const double first = pairwise_sum_of(half, next);
    return first + pairwise_sum_of(count - half, next);
  }
  const double* const values = next(count);
  double sum = 0;
  size_t i = 0;
  if (count >= 8) {
    double s[8] = {};
    for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < 8; ++lane) s[lane] += values[i + lane];
    }
    sum = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
  }
  for (; i < count; ++i) sum += values[i];
  return sum;
}

[[nodiscard]] inline double pairwise_sum(std::span<const double> values) {
  const double* at = values.data();
  return pairwise_sum_of(values.size(), [&](size_t count) { return std::exchange(at, at + count); });
}

}  // namespace boresight::detail

// Averages of a series of values.
#pragma once

#include <cstddef>
#include <deque>
#include <utility>

namespace boresight {

/// Each reading is NaN until a value has been added.
class Meter {
 public:
  /// Throws InvalidInput if `window` is 0.
  explicit Meter(size_t window = 20);

  /// Throws InvalidInput unless `weight` is finite and not negative. A weight of 0 adds nothing.
  void add(double value, double weight = 1);
  void reset();

  /// The weighted mean of all values.
  [[nodiscard]] double average() const;
  /// The weighted mean, and the plain median, of the last `window` values.
  [[nodiscard]] double smoothed() const;
  [[nodiscard]] double median() const;
  [[nodiscard]] double latest() const;
  /// The sum of all weights.
  [[nodiscard]] double weight() const { return weight_; }

 private:
  size_t window_;
  double sum_ = 0;
  double weight_ = 0;
  std::deque<std::pair<double, double>> recent_;  // Value and weight.
};

}  // namespace boresight

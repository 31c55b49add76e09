#include "boresight/train/meter.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "boresight/core/text.h"

namespace boresight {

Meter::Meter(size_t window) : window_(window) {
  if (window == 0) detail::fail("a meter's window must hold 1 value or more");
}

void Meter::add(double value, double weight) {
  if (!std::isfinite(weight) || weight < 0) {
    detail::fail("the weight is {}; give a finite number from 0 up", weight);
  }
  if (weight == 0) return;
  sum_ += value * weight;
  weight_ += weight;
  if (recent_.size() == window_) recent_.pop_front();
  recent_.emplace_back(value, weight);
}

void Meter::reset() { *this = Meter(window_); }

double Meter::average() const { return recent_.empty() ? NAN : sum_ / weight_; }

double Meter::smoothed() const {
  // Summed afresh, so that a NaN or a huge value leaves no trace once it is out of the window.
  double sum = 0;
  double total = 0;
  for (const auto& [value, weight] : recent_) {
    sum += value * weight;
    total += weight;
  }
  return recent_.empty() ? NAN : sum / total;
}

double Meter::median() const {
  std::vector<double> values;
  for (const auto& [value, weight] : recent_) {
    if (std::isnan(value)) return NAN;
    values.push_back(value);
  }
  if (values.empty()) return NAN;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double Meter::latest() const { return recent_.empty() ? NAN : recent_.back().first; }

}  // namespace boresight

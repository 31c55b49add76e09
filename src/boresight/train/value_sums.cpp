#include "boresight/train/value_sums.h"

#include <algorithm>

namespace boresight::detail {
namespace {

void add_sum(std::vector<ValueSums::Sum>& sums, const std::string& name, double total,
             double weight) {
  auto sum = std::ranges::find(sums, name, &ValueSums::Sum::name);
  if (sum == sums.end()) sum = sums.insert(sum, {name});
  if (is_learning_rate(name)) sum->total = sum->weight = 0;
  sum->total += total;
  sum->weight += weight;
}

}  // namespace

void ValueSums::add(const std::vector<Scalar>& values, int64_t samples) {
  if (samples == 0) return;
  for (const auto& [name, value] : values) {
    const double weight = is_learning_rate(name) ? 1 : static_cast<double>(samples);
    add_sum(sums, name, value * weight, weight);
  }
}

void ValueSums::merge(const ValueSums& other) {
  for (const Sum& sum : other.sums) add_sum(sums, sum.name, sum.total, sum.weight);
}

std::vector<Scalar> ValueSums::means() const {
  std::vector<Scalar> values;
  for (const Sum& sum : sums) values.push_back({sum.name, sum.total / sum.weight});
  return values;
}

void ValueSums::write(ByteWriter& out) const {
  out.number<uint64_t>(sums.size());
  for (const Sum& sum : sums) {
    out.text(sum.name);
    out.number(sum.total);
    out.number(sum.weight);
  }
}

ValueSums ValueSums::read(ByteReader& in) {
  ValueSums totals;
  for (size_t left = in.count(); left > 0; --left) {
    totals.sums.push_back({std::string(in.text()), in.number<double>(), in.number<double>()});
  }
  return totals;
}

}  // namespace boresight::detail

// Weighted sums of named values, which add up across steps and ranks.
#pragma once

#include <string>
#include <vector>

#include "boresight/core/bytes.h"
#include "boresight/train/hook.h"

namespace boresight::detail {

struct ValueSums {
  struct Sum {
    std::string name;
    double total = 0;
    double weight = 0;
  };

  void add(const std::vector<Scalar>& values, int64_t samples);
  /// `other` is the later one, or a later rank's.
  void merge(const ValueSums& other);
  [[nodiscard]] std::vector<Scalar> means() const;

  void write(ByteWriter& out) const;
  [[nodiscard]] static ValueSums read(ByteReader& in);

  std::vector<Sum> sums;  ///< In the order of first use.
};

[[nodiscard]] inline bool is_learning_rate(std::string_view name) {
  return name == "lr" || name.starts_with("lr/");
}

}  // namespace boresight::detail

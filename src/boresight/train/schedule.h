// Learning rates as functions of the step, so that they have no state to lose.
#pragma once

#include <cstdint>
#include <vector>

namespace boresight {

/// Immutable. The factories throw InvalidInput for a negative or non-finite argument.
class Schedule {
 public:
  [[nodiscard]] static Schedule constant() { return Schedule(Kind::kConstant); }
  /// Multiplied by `gamma` from each milestone on.
  [[nodiscard]] static Schedule step(std::vector<int64_t> milestones, double gamma = 0.1);
  /// Half a cosine, from the end of any warm-up to `final_factor` at `steps`, where it stays.
  [[nodiscard]] static Schedule cosine(int64_t steps, double final_factor = 0);
  /// lr0 / sqrt(1 + lr0 * weight_decay * step).
  [[nodiscard]] static Schedule inverse_sqrt() { return Schedule(Kind::kInverseSqrt); }

  /// This schedule, times a factor that rises in a line from `start_factor` to 1 at `steps`.
  [[nodiscard]] Schedule with_warmup(int64_t steps, double start_factor = 0.001) const;

  /// The rate after `step` updates, for a parameter group whose initial rate is `lr0`.
  [[nodiscard]] double rate(int64_t step, double lr0, double weight_decay = 0) const;

 private:
  enum class Kind { kConstant, kStep, kCosine, kInverseSqrt };
  explicit Schedule(Kind kind) : kind_(kind) {}

  Kind kind_;
  std::vector<int64_t> milestones_;
  double factor_ = 1;
  int64_t steps_ = 0;
  int64_t warmup_ = 0;
  double start_factor_ = 1;
};

}  // namespace boresight

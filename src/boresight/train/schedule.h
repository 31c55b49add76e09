// Learning rates and other weights as functions of the step, so that they have no state to lose.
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
  /// (1 - x)^power, where x runs from 0 at the end of any warm-up to 1 at `steps`, scaled to end at
  /// `final_factor`, where it stays.
  [[nodiscard]] static Schedule polynomial(int64_t steps, double power = 0.9,
                                           double final_factor = 0);
  /// lr0 / sqrt(1 + lr0 * weight_decay * step).
  [[nodiscard]] static Schedule inverse_sqrt() { return Schedule(Kind::kInverseSqrt); }

  /// This schedule, times a factor that rises in a line from `start_factor` to 1 at `steps`.
  [[nodiscard]] Schedule with_warmup(int64_t steps, double start_factor = 0.001) const;

  /// The rate after `step` updates, for a parameter group whose initial rate is `lr0`.
  [[nodiscard]] double rate(int64_t step, double lr0, double weight_decay = 0) const;

 private:
  enum class Kind { kConstant, kStep, kCosine, kInverseSqrt, kPolynomial };
  explicit Schedule(Kind kind) : kind_(kind) {}

  Kind kind_;
  std::vector<int64_t> milestones_;
  double factor_ = 1;
  int64_t steps_ = 0;
  int64_t warmup_ = 0;
  double start_factor_ = 1;
  double power_ = 1;
};

/// Ramps for a loss's weight, which reach 1 at `length` and stay there: x, and exp(-5 (1 - x)^2),
/// for x = step / length. Both are in steps or both in epochs. They throw as Schedule's factories
/// do.
[[nodiscard]] double linear_ramp(double step, double length);
[[nodiscard]] double sigmoid_ramp(double step, double length);

/// min(1 - 1 / (step + 1), decay), after `step` updates: a plain average until `decay` is reached.
[[nodiscard]] double mean_teacher_decay(int64_t step, double decay);

}  // namespace boresight

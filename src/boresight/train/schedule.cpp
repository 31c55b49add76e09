#include "boresight/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "boresight/core/text.h"

namespace boresight {
namespace {

template <typename T>
T not_negative(T value, const char* name) {
  if (!std::isfinite(static_cast<double>(value)) || value < 0) {
    detail::fail("{} is {}; give a finite number from 0 up", name, value);
  }
  return value;
}

}  // namespace

Schedule Schedule::step(std::vector<int64_t> milestones, double gamma) {
  for (const int64_t milestone : milestones) not_negative(milestone, "a milestone");
  Schedule schedule(Kind::kStep);
  schedule.milestones_ = std::move(milestones);
  schedule.factor_ = not_negative(gamma, "gamma");
  return schedule;
}

Schedule Schedule::cosine(int64_t steps, double final_factor) {
  Schedule schedule(Kind::kCosine);
  schedule.steps_ = not_negative(steps, "steps");
  schedule.factor_ = not_negative(final_factor, "final_factor");
  return schedule;
}

Schedule Schedule::polynomial(int64_t steps, double power, double final_factor) {
  Schedule schedule = cosine(steps, final_factor);
  schedule.kind_ = Kind::kPolynomial;
  schedule.power_ = not_negative(power, "power");
  return schedule;
}

Schedule Schedule::with_warmup(int64_t steps, double start_factor) const {
  Schedule schedule = *this;
  schedule.warmup_ = not_negative(steps, "steps");
  schedule.start_factor_ = not_negative(start_factor, "start_factor");
  return schedule;
}

double Schedule::rate(int64_t step, double lr0, double weight_decay) const {
  const auto t = static_cast<double>(not_negative(step, "step"));
  double rate = not_negative(lr0, "lr0");
  if (kind_ == Kind::kStep) {
    for (const int64_t milestone : milestones_) rate *= step >= milestone ? factor_ : 1;
  } else if ((kind_ == Kind::kCosine || kind_ == Kind::kPolynomial) && step >= warmup_) {
    const double done = step >= steps_ ? 1 : (t - warmup_) / static_cast<double>(steps_ - warmup_);
    rate *= kind_ == Kind::kCosine
                ? factor_ + (1 - factor_) * (1 + std::cos(std::numbers::pi * done)) / 2
                : factor_ + (1 - factor_) * std::pow(1 - done, power_);
  } else if (kind_ == Kind::kInverseSqrt) {
    rate /= std::sqrt(1 + lr0 * not_negative(weight_decay, "weight_decay") * t);
  }
  if (step < warmup_) rate *= start_factor_ + (1 - start_factor_) * t / warmup_;
  return rate;
}

double linear_ramp(double step, double length) {
  return not_negative(step, "step") >= not_negative(length, "length") ? 1 : step / length;
}

double sigmoid_ramp(double step, double length) {
  const double left = 1 - linear_ramp(step, length);
  return std::exp(-5 * left * left);
}

double mean_teacher_decay(int64_t step, double decay) {
  return std::min(1 - 1 / (static_cast<double>(not_negative(step, "step")) + 1),
                  not_negative(decay, "decay"));
}

}  // namespace boresight

#include "boresight/quantize/pace.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {

std::string rough_duration(double seconds) {
  return seconds < 100 ? str("{:.0f} s", std::ceil(seconds)) : str("{:.0f} min", seconds / 60);
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Pace::Pace(Say say, double limit, std::function<double()> clock)
    : say_(std::move(say)), limit_(limit), clock_(std::move(clock)), start_(clock_()) {}

void Pace::say(const std::string& step) {
  last_said_ = elapsed();
  if (say_) say_(step);
}

void Pace::count(size_t done, size_t total) {
  constexpr double kLongestSilence = 15;
  if (done < total && elapsed() - last_said_ >= kLongestSilence)
    say(str("  {} of {}", done, counted(total, "image")));
}

void Pace::end_trial(double start, const std::string& outcome) {
  ++trials_;
  trial_seconds_ += elapsed() - start;
  if (expected_ > 0) --expected_;
  const double trials = std::clamp<double>(trials_left(), 0, expected_);
  say(str("Trial {}: {}; about {} left", trials_, outcome,
          rough_duration(trials * trial_seconds_ / trials_ + reserved_)));
}

double Pace::trials_left() const {
  const double each = trials_ > 0 ? trial_seconds_ / trials_ : 0;
  return (limit_ - reserved_ - elapsed()) / std::max(each, 1e-6);
}

}  // namespace boresight::detail

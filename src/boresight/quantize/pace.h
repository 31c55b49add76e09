// The clock of a run: lines of progress, the estimate of what is left, and the time limit.
#pragma once

#include <functional>
#include <string>

namespace boresight::detail {

/// "40 s", "3 min".
[[nodiscard]] std::string rough_duration(double seconds);
[[nodiscard]] double steady_seconds();

class Pace {
 public:
  using Say = std::function<void(const std::string& step)>;

  /// `limit` is in seconds from now, and may be infinite. `say` may be empty.
  Pace(Say say, double limit, std::function<double()> clock = steady_seconds);

  void say(const std::string& step);
  /// For a long step. Says how far it is, if nothing has been said for a while.
  void count(size_t done, size_t total);

  /// The steps after the search will take this long.
  void reserve(double seconds) { reserved_ = seconds; }
  /// The search expects this many more trials.
  void expect(size_t trials) { expected_ = trials; }
  /// Says what a trial found and how long is left. It began at elapsed() == `start`.
  void end_trial(double start, const std::string& outcome);

  [[nodiscard]] double elapsed() const { return clock_() - start_; }
  [[nodiscard]] size_t trials() const { return trials_; }
  /// How many more trials of the usual length fit before the reserved time must begin.
  [[nodiscard]] double trials_left() const;
  /// Whether the reserved time still fits.
  [[nodiscard]] bool has_reserve() const { return elapsed() + reserved_ <= limit_; }

 private:
  Say say_;
  double limit_;
  std::function<double()> clock_;
  double start_;
  double last_said_ = 0;
  double reserved_ = 0;
  size_t expected_ = 0;
  size_t trials_ = 0;
  double trial_seconds_ = 0;  // Of them all.
};

}  // namespace boresight::detail

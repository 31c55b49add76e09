// Progress on standard error: a bar on a terminal, and a line now and then in a log.
#pragma once

#include <chrono>
#include <ostream>
#include <string>

namespace boresight::detail {

class ProgressBar {
 public:
  /// `noun` is what is counted, in the plural.
  ProgressBar(std::ostream& err, std::string noun);
  /// Wipes the bar, so that whatever is printed next has the line to itself.
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(size_t done, size_t total);

 private:
  using Clock = std::chrono::steady_clock;

  std::ostream& err_;
  std::string noun_;
  bool terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace boresight::detail

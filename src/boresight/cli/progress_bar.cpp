#include "boresight/cli/progress_bar.h"

#include <unistd.h>

#include <iostream>

#include "boresight/cli/messages.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool is_terminal(const std::ostream& err) {
  const auto* speller = dynamic_cast<const FlagSpeller*>(&err);
  return (speller != nullptr ? &speller->target() : &err) == &std::cerr &&
         isatty(STDERR_FILENO) != 0;
}

}  // namespace

ProgressBar::ProgressBar(std::ostream& err, std::string noun)
    : err_(err), noun_(std::move(noun)), terminal_(is_terminal(err)) {}

ProgressBar::~ProgressBar() {
  if (drawn_) err_ << "\r\033[K" << std::flush;
}

void ProgressBar::update(size_t done, size_t total) {
  using std::chrono::milliseconds;
  constexpr size_t kWidth = 24;
  const Clock::time_point now = Clock::now();
  const bool first = terminal_ && !drawn_;
  if (done == 0 || (!first && now - shown_ < milliseconds(terminal_ ? 100 : 10'000))) return;
  shown_ = now;
  const double each =
      std::chrono::duration<double>(now - start_).count() / static_cast<double>(done);
  const auto left = static_cast<int64_t>(each * static_cast<double>(total - done));
  const std::string line =
      str("[{:<{}}] {}/{} {}, {:.1f}/s, {}:{:02} left", std::string(kWidth * done / total, '#'),
          kWidth, done, total, noun_, 1 / each, left / 60, left % 60);
  err_ << (terminal_ ? "\r" + line + "\033[K" : line + "\n") << std::flush;
  drawn_ = terminal_;
}

}  // namespace boresight::detail

// Lets a host, such as Python, stop long work by throwing from a callback.
#pragma once

namespace boresight::detail {

/// While one lives, check_interrupt() on the same thread calls `poll`.
class InterruptScope {
 public:
  using Poll = void (*)();
  explicit InterruptScope(Poll poll);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  Poll previous_;
};

/// Polls at most every 50 ms, or at once if `now`. Call it from every long loop and every wait.
void check_interrupt(bool now = false);

}  // namespace boresight::detail

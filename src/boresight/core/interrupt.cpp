#include "boresight/core/interrupt.h"

#include <chrono>
#include <utility>

namespace boresight::detail {
namespace {

thread_local InterruptScope::Poll current_poll = nullptr;
thread_local std::chrono::steady_clock::time_point next_poll;

}  // namespace

InterruptScope::InterruptScope(Poll poll) : previous_(std::exchange(current_poll, poll)) {}

InterruptScope::~InterruptScope() { current_poll = previous_; }

void check_interrupt(bool now) {
  if (current_poll == nullptr) return;
  const auto time = std::chrono::steady_clock::now();
  if (!now && time < next_poll) return;
  next_poll = time + std::chrono::milliseconds(50);
  current_poll();
}

}  // namespace boresight::detail

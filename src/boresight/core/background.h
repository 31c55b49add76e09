// One short task that runs while its owner goes on.
#pragma once

#include <exception>
#include <functional>

namespace boresight::detail {

/// fork() and exit() wait for the task, so no process sees it half done. Not thread-safe.
class Background {
 public:
  Background() = default;
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { forget(); }

  /// Waits for the last task first. Without a thread to be had, it runs this one itself.
  void start(const std::function<void()>& task);
  /// Throws what a task threw, on every call until `forget`.
  void wait();
  void forget() noexcept;

 private:
  void join() const noexcept;

  bool running_ = false;
  std::exception_ptr error_;
};

}  // namespace boresight::detail

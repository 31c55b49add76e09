#include "boresight/core/background.h"

#include <pthread.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace boresight::detail {
namespace {

struct Tasks {
  std::mutex mutex;
  std::condition_variable ended;
  size_t running = 0;

  std::unique_lock<std::mutex> wait_for_all() {
    std::unique_lock lock(mutex);
    ended.wait(lock, [&] { return running == 0; });
    return lock;
  }
};

// Never destroyed. A forked child abandons the parent's, which it finds locked.
Tasks& all_tasks() {
  static Tasks* tasks = new Tasks;
  [[maybe_unused]] static const int kHandlers =
      std::atexit([] { tasks->wait_for_all(); }) +
      pthread_atfork([] { tasks->wait_for_all().release(); }, [] { tasks->mutex.unlock(); },
                     [] { tasks = new Tasks; });
  return *tasks;
}

}  // namespace

void Background::start(const std::function<void()>& task) {
  wait();
  Tasks& tasks = all_tasks();
  const auto run = [this, task, &tasks] {
    try {
      task();
    } catch (...) {
      error_ = std::current_exception();
    }
    const std::scoped_lock lock(tasks.mutex);
    running_ = false;
    --tasks.running;
    tasks.ended.notify_all();
  };
  {
    const std::scoped_lock lock(tasks.mutex);
    running_ = true;
    ++tasks.running;
  }
  try {
    std::thread(run).detach();
  } catch (const std::exception&) {
    run();
  }
}

void Background::join() const noexcept {
  Tasks& tasks = all_tasks();
  std::unique_lock lock(tasks.mutex);
  tasks.ended.wait(lock, [&] { return !running_; });
}

void Background::wait() {
  join();
  if (error_) std::rethrow_exception(error_);
}

void Background::forget() noexcept {
  join();
  error_ = nullptr;
}

}  // namespace boresight::detail

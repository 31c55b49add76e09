#include "boresight/core/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "boresight/core/cpus.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Loops often follow each other within microseconds, and waking a sleeping thread takes longer.
void spin_briefly(std::unique_lock<std::mutex>& lock, const auto& done) {
  if (done()) return;
  lock.unlock();
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (!done() && std::chrono::steady_clock::now() < end) continue;
  lock.lock();
}

struct Loop {
  const std::function<void(size_t, size_t)>& task;
  size_t count;
  size_t threads;
  size_t joined = 1;  // This and `helping` change only under the pool's mutex.
  std::atomic<size_t> helping = 0;
  std::atomic<size_t> next = 0;
  std::mutex error_mutex;
  std::exception_ptr error;
  size_t error_rank = 0;

  void work(size_t worker) noexcept {
    for (;;) {
      size_t rank = 0;  // An interrupt outranks every task's error.
      try {
        // Before an index is claimed, for later tasks may wait on that one.
        if (worker == 0) check_interrupt();
        const size_t index = next++;
        if (index >= count) return;
        rank = index + 1;
        task(index, worker);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(error_mutex);
        if (!error || rank < error_rank) {
          error = std::current_exception();
          error_rank = rank;
        }
        return;
      }
    }
  }
};

class Pool {
 public:
  void run(Loop& loop) {
    std::unique_lock lock(mutex_);
    try {
      for (; size_ + 1 < loop.threads; ++size_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      loop.threads = size_ + 1;  // The system has no more threads to give.
    }
    if (loop.threads > 1) open_.push_back(&loop);
    ++posts_;
    lock.unlock();
    posted_.notify_all();
    loop.work(0);
    lock.lock();
    std::erase(open_, &loop);
    spin_briefly(lock, [&] { return loop.helping == 0; });
    finished_.wait(lock, [&] { return loop.helping == 0; });
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      if (open_.empty()) spin_briefly(lock, [&, seen = posts_.load()] { return posts_ != seen; });
      posted_.wait(lock, [&] { return !open_.empty(); });
      Loop& loop = *open_.back();
      const size_t worker = loop.joined++;
      if (loop.joined == loop.threads) open_.pop_back();
      ++loop.helping;
      lock.unlock();
      loop.work(worker);
      lock.lock();
      if (--loop.helping == 0) finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::vector<Loop*> open_;
  std::atomic<size_t> posts_ = 0;
  size_t size_ = 0;
};

// Never destroyed, so exit waits for no thread. A forked child has none of the parent's threads and
// may have copied a held lock, so it abandons the old pool.
Pool* shared_pool = new Pool;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { shared_pool = new Pool; });

}  // namespace

size_t thread_count(int threads) {
  constexpr int kMost = 256;
  if (threads < 0) fail("threads is {}; give a positive number, or 0 for all CPUs", threads);
  if (threads > 0) return std::min(threads, kMost);
  return std::min<size_t>(own_cpus(), kMost);
}

void parallel_for(size_t count, size_t threads, const std::function<void(size_t, size_t)>& task) {
  Loop loop{task, count, std::min(threads, count)};
  if (loop.threads > 1) {
    shared_pool->run(loop);
  } else {
    loop.work(0);
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace boresight::detail

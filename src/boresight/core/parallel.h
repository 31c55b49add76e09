// Parallel loops on a shared pool of threads. A forked child gets a pool of its own.
#pragma once

#include <cstddef>
#include <functional>

namespace boresight::detail {

/// `threads`, or for 0 the number of CPUs that this process may use. Throws if it is negative.
[[nodiscard]] size_t thread_count(int threads);

/// Calls `task(index, worker)` for each index below `count`, starting them in rising order.
///
/// `worker` is below `threads`, and no two tasks run with the same one at once. The caller works
/// too, and checks for interrupts between its tasks, so loops may nest. After a task throws no new
/// one starts, and the exception of the lowest index is rethrown: the same at any thread count.
void parallel_for(size_t count, size_t threads, const std::function<void(size_t, size_t)>& task);

}  // namespace boresight::detail

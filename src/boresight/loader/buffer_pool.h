// Reuses the memory of batches. Fresh pages cost more than filling them with an evaluation clip.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace boresight::detail {

/// Hands out buffers of `bytes`, and keeps up to `spares` of those that are dropped. A buffer may
/// outlive the pool, and may be dropped on any thread or in a forked child.
[[nodiscard]] std::function<std::shared_ptr<void>()> buffer_pool(size_t bytes, size_t spares);

}  // namespace boresight::detail

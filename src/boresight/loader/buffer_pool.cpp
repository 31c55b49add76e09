#include "boresight/loader/buffer_pool.h"

#include <atomic>
#include <vector>

#include "boresight/core/memory.h"

namespace boresight::detail {
namespace {

// Atomics, because a forked child could inherit a mutex that is held.
struct SpareBuffers {
  SpareBuffers(size_t size, size_t count) : bytes(size), slots(count) {}
  ~SpareBuffers() {
    for (void* memory : slots) {
      if (memory != nullptr) free_pages(memory, bytes);
    }
  }

  void* take() {
    for (auto& slot : slots) {
      if (void* memory = slot.exchange(nullptr)) return memory;
    }
    return allocate_pages(bytes);
  }

  bool keep(void* memory) {
    for (auto& slot : slots) {
      if (void* empty = nullptr; slot.compare_exchange_strong(empty, memory)) return true;
    }
    return false;
  }

  size_t bytes;
  std::vector<std::atomic<void*>> slots;
};

}  // namespace

std::function<std::shared_ptr<void>()> buffer_pool(size_t bytes, size_t spares) {
  return [bytes, pool = std::make_shared<SpareBuffers>(bytes, spares)] {
    return std::shared_ptr<void>(pool->take(), [bytes, home = std::weak_ptr(pool)](void* memory) {
      const auto alive = home.lock();
      if (!alive || !alive->keep(memory)) free_pages(memory, bytes);
    });
  };
}

}  // namespace boresight::detail

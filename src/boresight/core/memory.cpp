#include "boresight/core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <new>

namespace boresight::detail {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// No lower: a virtual machine that returns idle huge pages to its host takes longer to get one back
// than to find 512 small ones.
constexpr size_t kHugeFrom = 16 * kHugePage;

size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

}  // namespace

void* allocate_pages(size_t bytes) {
  if (bytes < kHugeFrom) return ::operator new(bytes);
  void* const memory = ::operator new(bytes, std::align_val_t{kHugePage});
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return memory;
}

void free_pages(void* memory, size_t bytes) noexcept {
  if (bytes < kHugeFrom) {
    ::operator delete(memory);
  } else {
    ::operator delete(memory, std::align_val_t{kHugePage});
  }
}

void prefault([[maybe_unused]] std::span<const std::byte> memory) {
#ifdef MADV_POPULATE_WRITE
  static const size_t kPage = sysconf(_SC_PAGESIZE);
  if (memory.size() < 8 * kPage) return;
  // It changes no byte, so it may take whole pages at both ends.
  const size_t lead = reinterpret_cast<uintptr_t>(memory.data()) % kPage;
  madvise(const_cast<std::byte*>(memory.data()) - lead, lead + memory.size(), MADV_POPULATE_WRITE);
#endif
}

void* Arena::take(size_t bytes) {
  bytes = round_up(bytes, 8);
  while (blocks_.empty() || used_ + bytes > blocks_.back()->size()) {
    if (spare_.empty()) {
      const size_t grown =
          blocks_.empty() ? 4096 : std::min(blocks_.back()->size() * 4, kHugePage / 2);
      spare_.push_back(std::make_shared<Column<char>>(std::max(bytes, grown)));
      prefault(std::as_bytes(std::span(*spare_.back())));
    }
    blocks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
    used_ = 0;
  }
  return blocks_.back()->data() + std::exchange(used_, used_ + bytes);
}

void Arena::recycle() {
  for (auto& block : blocks_) {
    if (is_unshared(block)) spare_.push_back(std::move(block));
  }
  blocks_.clear();
}

void Arena::absorb(Arena&& other) {
  const size_t mine = blocks_.size();
  for (auto& block : other.blocks_) blocks_.push_back(std::move(block));
  if (mine == 0) {
    used_ = other.used_;
  } else {
    blocks_[mine - 1].swap(blocks_.back());  // The block being filled stays last.
  }
  other.blocks_.clear();
}

}  // namespace boresight::detail

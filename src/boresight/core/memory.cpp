#include "boresight/core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <new>

namespace boresight::detail {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

#if defined(MADV_HUGEPAGE) && !defined(BORESIGHT_SANITIZED)
constexpr size_t kMapFrom = kHugePage / 4;
#else
constexpr size_t kMapFrom = SIZE_MAX;
#endif

size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

}  // namespace

void* allocate_pages(size_t bytes) {
  if (bytes < kMapFrom) return ::operator new(bytes);
  const size_t size = round_up(bytes, kHugePage);
  void* const mapped =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const aligned = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(aligned + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(aligned, size, MADV_HUGEPAGE);
#endif
  return aligned;
}

void free_pages(void* memory, size_t bytes) noexcept {
  if (bytes < kMapFrom) {
    ::operator delete(memory);
  } else {
    munmap(memory, round_up(bytes, kHugePage));
  }
}

void* Arena::take(size_t bytes) {
  bytes = round_up(bytes, 8);
  if (blocks_.empty() || used_ + bytes > blocks_.back().size()) {
    const size_t grown =
        blocks_.empty() ? 4096 : std::min(blocks_.back().size() * 8, 2 * kHugePage);
    blocks_.emplace_back(std::max(bytes, grown));
    used_ = 0;
  }
  return blocks_.back().data() + std::exchange(used_, used_ + bytes);
}

void Arena::absorb(Arena&& other) {
  const size_t mine = blocks_.size();
  for (Column<char>& block : other.blocks_) blocks_.push_back(std::move(block));
  if (mine == 0) {
    used_ = other.used_;
  } else {
    blocks_[mine - 1].swap(blocks_.back());  // The block being filled stays last.
  }
  other.blocks_.clear();
}

}  // namespace boresight::detail

// Storage for large tables. At their size page faults cost as much as the work, so it skips zeroing
// and takes pages in bulk.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace boresight::detail {

/// In huge pages, from 32 MB up.
[[nodiscard]] void* allocate_pages(size_t bytes);
void free_pages(void* memory, size_t bytes) noexcept;

/// Maps in memory that is about to be written, for less than its page faults would cost.
void prefault(std::span<const std::byte> memory);

template <typename T>
struct PageAllocator {
  using value_type = T;
  PageAllocator() = default;
  template <typename U>
  PageAllocator(const PageAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_pages(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) noexcept { free_pages(memory, count * sizeof(T)); }
  template <typename U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const PageAllocator&) const = default;
};

/// A vector whose `resize(n)` leaves new numbers uninitialised.
template <typename T>
using Column = std::vector<T, PageAllocator<T>>;

/// Appends plain values with one memcpy, which `insert` does only under the default allocator.
template <typename T>
void append(Column<T>& column, std::span<const std::type_identity_t<T>> values) {
  if (values.empty()) return;
  column.resize(column.size() + values.size());
  std::memcpy(column.data() + column.size() - values.size(), values.data(), values.size_bytes());
}

/// Whether no other pointer shares the value, so that it may be written to. The temporary's release
/// orders those writes after the reads of the threads that shared it; use_count() alone does not.
template <typename T>
[[nodiscard]] bool is_unshared(const std::shared_ptr<T>& pointer) {
  return std::shared_ptr<T>(pointer).use_count() == 2;
}

/// Hands out memory that stays in place while the arena or a copy of it lives. Not thread-safe, but
/// a copy may go to another thread: it shares what was handed out, and hands out none of the same.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena& other) : blocks_(other.blocks_), used_(kFull) {}
  Arena(Arena&&) noexcept = default;
  Arena& operator=(const Arena& other) { return *this = Arena(other); }
  Arena& operator=(Arena&&) noexcept = default;
  ~Arena() = default;

  /// Uninitialised, and aligned to 8 bytes.
  template <typename T>
  [[nodiscard]] std::span<T> allocate(size_t count) {
    return {static_cast<T*>(take(count * sizeof(T))), count};
  }

  template <typename T>
  [[nodiscard]] std::span<T> copy(std::span<const T> values) {
    const std::span<T> out = allocate<T>(values.size());
    if (!out.empty()) std::memcpy(out.data(), values.data(), values.size_bytes());
    return out;
  }

  /// Takes over `other`'s memory, which stays in place.
  void absorb(Arena&& other);
  /// Takes back all that it handed out, to hand it out again unless a copy shares it.
  void recycle();

 private:
  static constexpr size_t kFull = size_t{1} << 62;

  void* take(size_t bytes);

  std::vector<std::shared_ptr<Column<char>>> blocks_;
  std::vector<std::shared_ptr<Column<char>>> spare_;
  size_t used_ = 0;  // Of the last block.
};

}  // namespace boresight::detail

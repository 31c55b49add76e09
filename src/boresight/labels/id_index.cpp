#include "boresight/labels/id_index.h"

#include <algorithm>
#include <utility>

namespace boresight::detail {

size_t IdIndex::slot_of(const Id& id, int64_t key) const {
  if (id.is_integer()) return slot_of(key);
  return probe(key, [&](const Slot& slot) { return ids_[slot.number] == id; });
}

void IdIndex::clear() {
  ids_.clear();
  std::fill(slots_.begin(), slots_.end(), Slot());
}

void IdIndex::reserve(size_t count) {
  size_t size = slots_.size();
  for (; count * 3 > size; size *= 4) shift_ -= 2;
  if (size == slots_.size()) return;
  ids_.reserve(size / 3 + 1);
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(size))) {
    if (old.number != kNone) slots_[probe(old.key, [](const Slot&) { return false; })] = old;
  }
}

uint32_t IdIndex::add(const Id& id) {
  const auto key = static_cast<int64_t>(id.hash());
  Slot& slot = slots_[slot_of(id, key)];
  if (slot.number != kNone) return slot.number;
  const auto number = static_cast<uint32_t>(ids_.size());
  const bool hashed = !id.is_integer();
  ids_.push_back(id);
  slot = {key, number, hashed};
  if (ids_.size() * 3 > slots_.size()) reserve(ids_.size());
  return number;
}

}  // namespace boresight::detail

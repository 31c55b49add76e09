#include "boresight/labels/id_index.h"

#include <utility>

namespace boresight::detail {

size_t IdIndex::slot_of(const Id& id, int64_t key) const {
  if (id.is_integer()) return slot_of(key);
  return probe(key, [&](const Slot& slot) { return ids_[slot.number] == id; });
}

uint32_t IdIndex::find(const Id& id) const { return slots_[slot_of(id, id.hash())].number; }

uint32_t IdIndex::intern(const Id& id) {
  const auto key = static_cast<int64_t>(id.hash());
  Slot& slot = slots_[slot_of(id, key)];
  if (slot.number != kNone) return slot.number;
  const auto number = static_cast<uint32_t>(ids_.size());
  const bool hashed = !id.is_integer();
  ids_.push_back(id);
  slot = {key, number, hashed};
  if (ids_.size() * 3 > slots_.size()) {
    shift_ -= 2;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
      if (old.number != kNone) slots_[probe(old.key, [](const Slot&) { return false; })] = old;
    }
  }
  return number;
}

}  // namespace boresight::detail

#include "boresight/labels/id_index.h"

#include <utility>

namespace boresight::detail {
namespace {

std::string key_of(const Id& id) {
  std::string key = id.str();
  // Texts and numbers must not collide. Most texts can stand as they are, which saves a copy.
  if (!id.is_text() || key.starts_with('#')) key.insert(0, id.is_text() ? "#t" : "#n");
  return key;
}

}  // namespace

uint32_t IdIndex::find(const Id& id) const {
  if (id.is_integer()) return slots_[slot_of(id.integer())].number;
  const auto found = others_.find(key_of(id));
  return found == others_.end() ? kNone : found->second;
}

uint32_t IdIndex::intern(const Id& id) {
  const auto number = static_cast<uint32_t>(ids_.size());
  if (!id.is_integer()) {
    const auto [entry, is_new] = others_.try_emplace(key_of(id), number);
    if (is_new) ids_.push_back(id);
    return entry->second;
  }
  if (const uint32_t known = find(id); known != kNone) return known;
  ids_.push_back(id);
  if (ids_.size() * 3 > slots_.size()) {
    shift_ -= 2;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 4))) {
      if (slot.number != kNone) slots_[slot_of(slot.id)] = slot;
    }
  }
  slots_[slot_of(id.integer())] = {id.integer(), number};
  return number;
}

}  // namespace boresight::detail

// Numbers ids in the order in which they are first seen.
#pragma once

#include <cstdint>
#include <vector>

#include "boresight/core/id.h"

namespace boresight::detail {

inline constexpr uint32_t kNone = UINT32_MAX;

class IdIndex {
 public:
  /// The id's number, which is new if the id is.
  uint32_t intern(const Id& id) { return id.is_integer() ? intern(id.integer()) : add(id); }
  uint32_t intern(int64_t id) {
    const uint32_t number = slots_[slot_of(id)].number;
    return number != kNone ? number : add(id);
  }
  /// The id's number, or kNone.
  [[nodiscard]] uint32_t find(const Id& id) const {
    return slots_[id.is_integer() ? slot_of(id.integer()) : slot_of(id, static_cast<int64_t>(id.hash()))].number;
  }
  /// Both keep or make room, so that no id is placed twice.
  void clear();
  void reserve(size_t count);

  [[nodiscard]] const std::vector<Id>& ids() const { return ids_; }
  [[nodiscard]] const Id& operator[](size_t number) const { return ids_[number]; }
  [[nodiscard]] size_t size() const { return ids_.size(); }

 private:
  // Ids are looked up twice per record of a file, so this is a flat table. An integer is its own
  // key.
  struct Slot {
    int64_t key = 0;
    uint32_t number = kNone;
    bool hashed = false;
  };

  // The slot of which `fits` is true, or else the empty one where it belongs.
  [[nodiscard]] size_t probe(int64_t key, const auto& fits) const {
    size_t slot = static_cast<uint64_t>(key) * 0x9E3779B97F4A7C15 >> shift_;
    while (slots_[slot].number != kNone && !(slots_[slot].key == key && fits(slots_[slot])))
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }
  [[nodiscard]] size_t slot_of(int64_t id) const {
    return probe(id, [](const Slot& slot) { return !slot.hashed; });
  }
  [[nodiscard]] size_t slot_of(const Id& id, int64_t key) const;
  uint32_t add(const Id& id);

  std::vector<Id> ids_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;
};

}  // namespace boresight::detail

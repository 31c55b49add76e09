// The values that were used last, shared by a loader's threads.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>

namespace boresight::detail {

/// Thread-safe. It is searched from end to end, so it suits some hundreds of values.
template <typename Key, typename Value>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  /// Calls `fill(Value&)` unless the value is held. Threads that want one value at the same time
  /// wait for the first or, without `wait`, get null. If `fill` throws, the next caller tries
  /// again.
  std::shared_ptr<const Value> get(const Key& key, const auto& fill, bool wait = true) {
    const std::shared_ptr<Entry> entry = entry_for(key);
    std::unique_lock lock(entry->filling, std::try_to_lock);
    if (!lock && !wait) return nullptr;
    if (!lock) lock.lock();
    if (!entry->ready) fill(entry->value);
    entry->ready = true;
    return {entry, &entry->value};
  }

 private:
  struct Entry {
    Key key;
    std::mutex filling;
    bool ready = false;
    Value value;
  };

  std::shared_ptr<Entry> entry_for(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const auto& entry) { return entry->key == key; });
    if (found != entries_.end()) {
      std::rotate(entries_.begin(), found, found + 1);
    } else {
      if (entries_.size() >= capacity_) entries_.pop_back();
      entries_.push_front(std::make_shared<Entry>());
      entries_.front()->key = key;
    }
    return entries_.front();
  }

  size_t capacity_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Entry>> entries_;  // The most recently used is first.
};

}  // namespace boresight::detail

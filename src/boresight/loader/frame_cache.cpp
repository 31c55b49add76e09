#include "boresight/loader/frame_cache.h"

#include <algorithm>

namespace boresight::detail {

std::shared_ptr<FrameCache::Entry> FrameCache::entry_for(uint32_t video, int frame) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry->frame == frame && entry->video == video; });
  if (found != entries_.end()) {
    std::rotate(entries_.begin(), found, found + 1);
  } else {
    if (entries_.size() >= capacity_) entries_.pop_back();
    entries_.push_front(std::make_shared<Entry>(video, frame));
  }
  return entries_.front();
}

}  // namespace boresight::detail

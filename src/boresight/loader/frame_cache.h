// The frames that were resized last. In order, neighbouring clips share all but one.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "boresight/image/image.h"

namespace boresight::detail {

struct ResizedFrame {
  ImageSize source_size;
  std::vector<uint8_t> planes;  ///< [3, H, W]
};

/// Thread-safe.
class FrameCache {
 public:
  explicit FrameCache(size_t capacity) : capacity_(capacity) {}

  /// Calls `fill(ResizedFrame&)` unless the frame is held. Threads that want one frame at the same
  /// time wait for the first. If `fill` throws, the next caller tries again.
  std::shared_ptr<const ResizedFrame> get(uint32_t video, int frame, const auto& fill) {
    const std::shared_ptr<Entry> entry = entry_for(video, frame);
    const std::scoped_lock lock(entry->filling);
    if (!entry->ready) fill(entry->pixels);
    entry->ready = true;
    return {entry, &entry->pixels};
  }

 private:
  struct Entry {
    Entry(uint32_t of_video, int number) : video(of_video), frame(number) {}
    uint32_t video;
    int frame;
    std::mutex filling;
    bool ready = false;
    ResizedFrame pixels;
  };

  std::shared_ptr<Entry> entry_for(uint32_t video, int frame);

  size_t capacity_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Entry>> entries_;  // The most recently used is first.
};

}  // namespace boresight::detail

// From a key frame to its clip's pixels and boxes.
#pragma once

#include <atomic>

#include "boresight/image/resize.h"
#include "boresight/loader/augment.h"
#include "boresight/loader/recent_cache.h"

namespace boresight::detail {

struct ResizedFrame {
  ImageSize source_size;
  std::vector<uint8_t> planes;  ///< [3, H, W]
};

/// By video and place in it. In order, neighbouring clips share all of their frames but one.
using FrameCache = RecentCache<std::pair<uint32_t, size_t>, ResizedFrame>;

class ClipReader : public SampleReader {
 public:
  /// `cache` and `cancelled` may be null. `index` must outlive it.
  ClipReader(const ClipIndex& index, std::shared_ptr<FrameCache> cache,
             const std::atomic<bool>* cancelled);

  ClipTarget read(const Visit& visit, void* pixels) override;

 private:
  void open(const KeyFrame& key);
  void decode(size_t place, uint64_t seed, ResizedFrame& out);
  void write(const ResizedFrame& frame, size_t time, void* pixels) const;

  const ClipIndex& index_;
  std::shared_ptr<FrameCache> cache_;
  const std::atomic<bool>* cancelled_;

  std::optional<OpenVideo> open_;  // The latest clip's video, so a reader has one decoder at most.
  Image decoded_;
  std::shared_ptr<ResizedFrame> uncached_ = std::make_shared<ResizedFrame>();
  // Planned for one size of frame and, when augmenting, one seed.
  std::optional<Resizer> resizer_;
  ImageSize planned_size_;
  uint64_t planned_seed_ = 0;
  ColorShift colors_;
};

}  // namespace boresight::detail

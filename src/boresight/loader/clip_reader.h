// From a key frame to its clip's pixels and boxes.
#pragma once

#include <atomic>

#include "boresight/image/resize.h"
#include "boresight/loader/augment.h"
#include "boresight/loader/frame_cache.h"

namespace boresight::detail {

/// A cache large enough for `readers` that work on neighbouring clips. Null if the clips are
/// augmented, for then no two share pixels.
[[nodiscard]] std::shared_ptr<FrameCache> cache_for(const ClipOptions& options, size_t readers);

/// Holds scratch memory, so each thread needs its own. `index` must outlive it.
class ClipReader {
 public:
  /// Once `*cancelled` is true, read() returns early and its result means nothing.
  explicit ClipReader(const ClipIndex& index, std::shared_ptr<FrameCache> cache = nullptr,
                      const std::atomic<bool>* cancelled = nullptr);

  /// As ClipDataset::read.
  ClipTarget read(size_t sample, uint64_t seed, void* pixels);

 private:
  void decode(const std::string& path, uint64_t seed, ResizedFrame& out);
  void write(const ResizedFrame& frame, size_t time, void* pixels) const;

  const ClipIndex& index_;
  std::shared_ptr<FrameCache> cache_;
  const std::atomic<bool>* cancelled_;

  Image decoded_;
  std::shared_ptr<ResizedFrame> uncached_ = std::make_shared<ResizedFrame>();
  // Planned for one size of frame and, when augmenting, one seed.
  std::optional<Resizer> resizer_;
  ImageSize planned_size_;
  uint64_t planned_seed_ = 0;
  ColorShift colors_;
};

}  // namespace boresight::detail

// Batches of samples, decoded ahead on threads and delivered in order.
#pragma once

#include <functional>

#include "boresight/loader/clips.h"
#include "boresight/loader/images.h"
#include "boresight/loader/sampler.h"

namespace boresight {

namespace detail {
class Dataset;
class Prefetcher;
}  // namespace detail

struct LoaderOptions {
  size_t batch_size = 1;
  bool drop_last = false;  ///< Leaves out a last batch that is short. Not for evaluation.
  int threads = 0;         ///< 0 for all CPUs.
  size_t prefetch = 0;     ///< Batches held ahead. 0 for 2, or more if the threads need them.

  /// Goes on past a clip with a missing or damaged frame. In training another clip takes its place,
  /// so the ranks stay in step. In evaluation it is left out.
  bool skip_damaged = false;

  /// Supplies the memory for a batch of so many clips: pinned memory, say. It is called, and the
  /// loader drops what it returns, only on the thread that takes the batches.
  std::function<std::shared_ptr<void>(size_t clips)> allocate;
};

struct SkippedClip {
  Id frame_id;
  std::string reason;  ///< Names the file.
};

struct ClipBatch {
  std::shared_ptr<void> pixels;     ///< B samples. Never written to again while you hold it.
  std::vector<ClipTarget> targets;  ///< B of them: fewer, or none, after skips in evaluation.
  std::vector<SkippedClip> skipped;
};

/// One pass over an epoch. Destroying it stops its threads. Not thread-safe.
class ClipBatches {
 public:
  ClipBatches(ClipBatches&&) noexcept;
  ClipBatches& operator=(ClipBatches&&) noexcept;
  ~ClipBatches();

  /// Empty at the end. A damaged clip's error is thrown in place of its batch.
  [[nodiscard]] std::optional<ClipBatch> next();

 private:
  friend class Loader;
  explicit ClipBatches(std::unique_ptr<detail::Prefetcher> prefetcher);
  std::unique_ptr<detail::Prefetcher> prefetcher_;
};

/// A batch depends only on the sampler, the epoch and its position, never on the threads.
class Loader {
 public:
  /// Throws InvalidInput if the sampler is for a dataset of another size.
  Loader(ClipDataset clips, Sampler sampler, LoaderOptions options = {});
  Loader(const ImageDataset& images, Sampler sampler, LoaderOptions options = {});
  /// For Boresight's own use: any kind of dataset.
  Loader(std::shared_ptr<const detail::Dataset> dataset, Sampler sampler, LoaderOptions options);

  /// This rank's batches in an epoch.
  [[nodiscard]] size_t size() const;

  /// From batch `start` on. Earlier batches are not decoded.
  [[nodiscard]] ClipBatches epoch(uint64_t epoch, size_t start = 0) const;

 private:
  std::shared_ptr<const detail::Dataset> dataset_;
  Sampler sampler_;
  LoaderOptions options_;
};

}  // namespace boresight

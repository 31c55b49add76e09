// All that a Loader knows of its data: how many samples there are, and how to read one.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <numeric>
#include <string>

#include "boresight/loader/target.h"
#include "boresight/loader/visits.h"

namespace boresight::detail {

/// Reads a dataset's samples on one thread, so it may hold scratch memory.
class SampleReader {
 public:
  virtual ~SampleReader() = default;
  /// Fills `pixels`. The result depends only on `visit`. Throws an Error that names the file if the
  /// sample is damaged, and can still read others after that.
  virtual ClipTarget read(const Visit& visit, void* pixels) = 0;
};

/// Immutable, and so thread-safe.
class Dataset {
 public:
  struct Traits {
    std::string noun;           ///< What messages call a sample: "clip".
    std::vector<size_t> shape;  ///< Of every sample's pixels.
    PixelType pixel_type = PixelType::kFloat32;
    size_t flags_per_box = 0;  ///< The number of classes if labels are multi-hot, and otherwise 0.
    bool training = false;     ///< Whether it is shuffled by default.
    bool augmented = false;    ///< Whether a read's seed matters.
    bool has_masks = false;
    bool has_rotated_boxes = false;
    size_t keypoints_per_box = 0;

    [[nodiscard]] size_t sample_bytes() const {
      return std::accumulate(shape.begin(), shape.end(),
                             pixel_type == PixelType::kFloat32 ? sizeof(float) : 1,
                             std::multiplies());
    }
  };

  virtual ~Dataset() = default;

  [[nodiscard]] virtual size_t size() const = 0;
  [[nodiscard]] virtual Traits traits() const = 0;
  /// Without decoding anything. Throws InvalidInput if there is no such sample.
  [[nodiscard]] virtual Id id(size_t index) const = 0;

  /// A reader for each of `count` threads, which may share a cache. They refer to this dataset.
  /// Once `*cancelled` is true, a read may return early, and its result then means nothing.
  [[nodiscard]] virtual std::vector<std::unique_ptr<SampleReader>> readers(
      size_t count, const std::atomic<bool>* cancelled) const = 0;
};

}  // namespace boresight::detail

// COCO and LVIS JSON.
#pragma once

#include <functional>

#include "boresight/io/input.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

struct CocoReading {
  /// What to keep beside boxes. Either is also kept for a record whose box or area must be derived.
  bool masks = false;
  bool keypoints = false;
  size_t threads = 1;
  size_t stretch = size_t{256} << 10;  ///< Bytes for a thread to take at a time.
  bool quads = false;       ///< Rotated boxes are wanted, so one that is malformed is an error.
  bool by_patterns = true;  ///< Tests compare the general reader alone.

  /// Whoever wants every shape also gets tracks, difficulties, and results' videos and frames.
  [[nodiscard]] bool keeps_all() const { return masks && keypoints; }
};

/// An object with "images", "annotations" and "categories".
[[nodiscard]] Table read_coco_truth(const Input& input, const CocoReading& reading);

/// An array of results; or JSON Lines; or an object that has them under "annotations".
[[nodiscard]] Table read_coco_results(const Input& input, const CocoReading& reading);

/// Hands the results to `take` a few whole images at a time, while they are still in the cache, and
/// reuses their memory. It is called on up to `reading.threads` threads at once, in any order. A
/// piece may also name an image whose rows come in another.
///
/// False, perhaps after some pieces, if the file must be read whole: its images' records are not
/// together, its records are not alike, or they are wrapped in an object.
[[nodiscard]] bool stream_coco_results(const Input& input, const CocoReading& reading,
                                       const std::function<void(Table&)>& take);

/// Whether it is laid out as results are, or its first annotation has a score.
[[nodiscard]] bool holds_coco_results(const Input& input);

/// Warns if every row is flagged kNoScore, and throws InvalidInput if only some are.
void settle_scores(Table& found);

}  // namespace boresight::detail

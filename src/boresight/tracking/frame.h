// What the tracking metrics need of one class in one frame: its ids, and which boxes overlap.
#pragma once

#include <limits>

#include "boresight/labels/table.h"
#include "boresight/tracking/assignment.h"

namespace boresight::detail {

/// TrackEval's allowance in comparisons with a threshold.
inline constexpr double kTrackingSlack = std::numeric_limits<double>::epsilon();

/// The most boxes on either side of one frame. Comparing them takes time in its square or more.
inline constexpr size_t kMostBoxesInFrame = 5000;

struct TrackedFrame {
  std::vector<uint64_t> objects;  ///< The track id of each true box, in input order,
  std::vector<uint64_t> tracks;   ///< and of each of the tracker's.
  std::vector<Link> overlaps;     ///< The IoUs above 0, by object and then by track.
};

/// Holds buffers, so each thread needs its own.
class FrameComparer {
 public:
  /// Objects flagged kIgnore or kCrowd are left out. So is a track's box that is assigned to a
  /// kCrowd object, a distractor, when all the boxes are assigned at an IoU of 0.5 or more.
  [[nodiscard]] TrackedFrame compare(const Table& truth, std::span<const uint32_t> objects,
                                     const Table& found, std::span<const uint32_t> rows);

 private:
  void find_overlaps(const Table& truth, std::span<const uint32_t> objects, const Table& found,
                     std::span<const uint32_t> rows);

  Assigner assigner_;
  std::vector<Corners> boxes_;
  std::vector<Link> overlaps_, candidates_;
  std::vector<uint32_t> near_, object_places_, track_places_;
};

}  // namespace boresight::detail

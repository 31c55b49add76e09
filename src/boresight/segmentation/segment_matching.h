// Matching one image's panoptic segments, as panopticapi and boundary-iou-api do.
#pragma once

#include "boresight/segmentation/map_pair.h"
#include "boresight/segmentation/overlaps.h"

namespace boresight::detail {

/// A segment that counts. Crowds, matched predictions and excused ones have none.
struct SegmentOutcome {
  enum Kind { kTruePositive, kFalsePositive, kFalseNegative };

  Kind kind;
  const Segment* segment;  ///< The true one, but for a false positive.
  double iou = 0;
};

struct SegmentOutcomes {
  std::vector<SegmentOutcome> outcomes;
  /// False positives that would be excused if all crowds of their category counted, not the last.
  size_t on_other_crowds = 0;
};

/// With a `dilation_ratio`, a pair's IoU is the smaller of its masks' and its boundaries'.
/// Throws InvalidInput if either map contradicts its segments.
[[nodiscard]] SegmentOutcomes match_segments(const MapPair& pair, std::span<const Overlap> overlaps,
                                             std::optional<double> dilation_ratio);

}  // namespace boresight::detail

// The sums behind HOTA, CLEAR and IDF1. Sequences and classes combine by adding them.
#pragma once

#include <array>

#include "boresight/core/scores.h"

namespace boresight::detail {

/// HOTA's IoU thresholds: 0.05, 0.1, ... 0.95.
inline constexpr size_t kAlphas = 19;

struct TrackingCounts {
  /// Over the true positives at one threshold: their number, and the sums of the others.
  struct AtAlpha {
    double hits = 0;
    double iou = 0;
    double association = 0;
    double association_recall = 0;
    double association_precision = 0;
  };
  /// The sums that are single numbers.
  enum Total {
    kObjectBoxes,
    kTrackBoxes,
    kObjectIds,
    kTrackIds,
    kClearHits,
    kClearIou,
    kSwitches,
    kFragments,
    kMostlyTracked,
    kMostlyLost,
    kIdentityHits,
    kBridges,  ///< Matches that go on unbroken across a frame with an empty side.
    kTotals
  };

  std::array<AtAlpha, kAlphas> hota;
  std::array<double, kTotals> totals = {};

  void add(const TrackingCounts& other);
  /// Under TrackEval's names, with HOTA first. Ratios are undefined if there is no object.
  [[nodiscard]] std::vector<Metric> metrics(size_t frames) const;
};

}  // namespace boresight::detail

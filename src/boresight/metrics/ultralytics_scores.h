// Ultralytics' AP, precision and recall, from matches with a lane for each of its thresholds.
#pragma once

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

inline constexpr size_t kUltralyticsLanes = 10;  ///< 0.5, 0.55, ... 0.95.

/// What the precision-recall curve does beyond the highest recall reached.
enum class CurveEnd {
  kDrops,   ///< It is 0 there, as in Ultralytics today.
  kSlopes,  ///< It falls in a straight line to 0 at a recall of 1, as in 8.3.
};

[[nodiscard]] Scores ultralytics_scores(const Summary& summary, CurveEnd end);

}  // namespace boresight::detail

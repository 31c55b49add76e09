// HOTA, CLEAR and IDF1 over one class in one sequence, as in TrackEval.
#pragma once

#include "boresight/tracking/counts.h"
#include "boresight/tracking/frame.h"

namespace boresight::detail {

/// `frames` are in order of time. `threshold`, above 0, is the IoU that CLEAR and IDF1 need.
[[nodiscard]] TrackingCounts count_sequence(std::span<const TrackedFrame* const> frames,
                                            double threshold);

}  // namespace boresight::detail

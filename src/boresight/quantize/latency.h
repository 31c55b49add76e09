// Timing two networks side by side.
#pragma once

#include "boresight/quantize/quantizer.h"

namespace boresight::detail {

struct Latencies {
  double first_ms = 0;
  double second_ms = 0;
  /// The second's CPU time over the first's, which other programs disturb less than the clock.
  double work_ratio = 1;
};

/// About how long time_networks takes at most, unless a network is very slow.
inline constexpr int kTimingSeconds = 3;

/// Median milliseconds per image of `batch`. The two take turns, so that a busy spell slows both.
[[nodiscard]] Latencies time_networks(Backend& first, Backend& second, const NetworkBatch& batch);

}  // namespace boresight::detail

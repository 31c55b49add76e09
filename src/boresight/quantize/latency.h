// Timing two networks side by side.
#pragma once

#include "boresight/infer/backend.h"

namespace boresight::detail {

struct Latencies {
  double first_ms = 0;
  double second_ms = 0;
  /// The second's CPU time over the first's, which other programs disturb less than the clock.
  double work_ratio = 1;
};

/// Median milliseconds per image of `batch`. The two take turns, so that a busy spell slows both.
[[nodiscard]] Latencies time_networks(Backend& first, Backend& second, const Tensor& batch);

}  // namespace boresight::detail

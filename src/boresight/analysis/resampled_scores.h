// The steps of `intervals` and `compare` that slices take too.
#pragma once

#include "boresight/analysis/bootstrap.h"

namespace boresight::detail {

/// With fewer images or videos, resamples vary too little to trust.
inline constexpr size_t kFewUnits = 30;

[[nodiscard]] Intervals intervals_of(const Sample& sample, const BootstrapOptions& options);

/// Throws InvalidInput unless they have the same ground truth, settings and images.
void require_comparable(const Sample& a, const Sample& b);

/// `differences` are those of a Bootstrap of both, which draws from `units`.
[[nodiscard]] std::vector<Change> metric_changes(const Sample& a, const Sample& b,
                                                 const std::vector<Resampled>& differences,
                                                 double confidence, size_t units);

}  // namespace boresight::detail

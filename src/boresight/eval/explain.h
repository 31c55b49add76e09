// Notices the common ways in which input is valid but not what its author meant.
#pragma once

#include "boresight/eval/tally.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// Fills in all but the protocol's notes.
void profile_detections(const ImageInput& image, Profile& profile);

[[nodiscard]] Profile total_profile(std::span<const ImageMatches* const> images);

[[nodiscard]] std::vector<std::string> explain_truth(const Truth& truth, const Settings& settings,
                                                     size_t threads);

/// Warnings about the detections, and the likely cause if `headline` is 0 or undefined.
[[nodiscard]] std::vector<std::string> explain(const Summary& summary, const Tally& tally,
                                               const Metric& headline);

/// A warning if the results look like those of a part of the images.
[[nodiscard]] std::vector<std::string> explain_coverage(const Summary& summary);

}  // namespace boresight::detail

// What a model's detections say against each label, and for each label that may be missing.
#pragma once

#include "boresight/analysis/diagnosed_results.h"
#include "boresight/check/suspect.h"

namespace boresight::detail {

inline constexpr size_t kEvidenceSize = 11;

/// A label or a gap that a detection disagrees with, described in numbers for suspects.cpp to
/// weigh.
struct Evidence {
  Suspect::Kind kind;
  uint32_t image;   ///< Among the diagnosed images,
  uint32_t object;  ///< and places in that one's lists. kNone for a missing label.
  uint32_t detection;
  std::array<double, kEvidenceSize> values = {};  ///< The first is 1. evidence.cpp lists the rest.
};

/// By image. Shapes are compared by their upright bounds.
[[nodiscard]] std::vector<Evidence> gather_evidence(const Truth& truth,
                                                    const DiagnosedResults& results,
                                                    size_t threads);

}  // namespace boresight::detail

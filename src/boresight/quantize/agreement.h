// How far one model's detections are from another's, which needs no labels.
#pragma once

#include <vector>

#include "boresight/infer/detector.h"

namespace boresight::detail {

using DetectionsByImage = std::vector<std::vector<Detection>>;

/// From 0, for the same detections, to 1, for none in common. It is symmetric.
///
/// Each detection is compared with the most similar one of its class in the other list, where
/// similarity is the IoU times the lower score over the higher. The result is the mean of
/// (1 - similarity)^2, weighted by score^2. The first square forgives the small shifts that AP
/// forgives, and the second keeps the many near-zero scores from drowning the rest.
[[nodiscard]] double disagreement(const DetectionsByImage& a, const DetectionsByImage& b);

}  // namespace boresight::detail

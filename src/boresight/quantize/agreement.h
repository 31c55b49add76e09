// How far one model's detections are from another's, which needs no labels.
#pragma once

#include <span>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// From 0, for the same detections, to 1, for none in common. It is symmetric. Each side has a
/// table for each image, as a Pipeline delivers them.
///
/// Each detection is compared with the most similar one of its class on the other side, where
/// similarity is their overlap times the lower score over the higher. The overlap is the least of
/// the IoU of the boxes (the rotated ones, if there are any), the IoU of the masks and the OKS of
/// the keypoints. The result is the mean of (1 - similarity)^2, weighted by score^2. The first
/// square forgives the small shifts that AP forgives, and the second keeps the many near-zero
/// scores from drowning the rest.
[[nodiscard]] double disagreement(std::span<const Table> a, std::span<const Table> b);

}  // namespace boresight::detail

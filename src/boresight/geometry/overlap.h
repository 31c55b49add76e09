// What suppression, merging and voting share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "boresight/geometry/detection.h"

namespace boresight::detail {

/// What voting keeps for WIDER FACE.
inline constexpr size_t kMostFaces = 750;
inline constexpr float kLeastFaceScore = 0.01F;

/// `extra` is added to every side: 1 for the references that count pixels at both ends.
template <typename Real = double>
[[nodiscard]] Real corner_iou(const std::array<float, 4>& a, const std::array<float, 4>& b,
                              Real extra = 0) {
  const auto side = [&](Real low, Real high) { return std::max<Real>(high - low + extra, 0); };
  const Real shared = side(std::max(a[0], b[0]), std::min(a[2], b[2])) *
                      side(std::max(a[1], b[1]), std::min(a[3], b[3]));
  if (shared <= 0) return 0;
  return shared /
         (side(a[0], a[2]) * side(a[1], a[3]) + side(b[0], b[2]) * side(b[1], b[3]) - shared);
}

[[nodiscard]] inline std::array<float, 4> clipped_to(const std::array<float, 4>& box,
                                                     const std::array<float, 4>& bounds) {
  const auto x = [&](float v) { return std::min(std::max(v, bounds[0]), bounds[2]); };
  const auto y = [&](float v) { return std::min(std::max(v, bounds[1]), bounds[3]); };
  return {x(box[0]), y(box[1]), x(box[2]), y(box[3])};
}

/// Throws InvalidInput unless it is from 0 to 1.
void require_iou(double iou, bool zero_is_fine);

/// Indices by falling score, ties in the order given. Throws InvalidInput for NaN or infinity.
[[nodiscard]] std::vector<uint32_t> best_first(std::span<const Detection> boxes);

}  // namespace boresight::detail

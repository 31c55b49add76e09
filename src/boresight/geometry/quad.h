// Rotated boxes as quadrilaterals: x and y of four corners, in order around the shape, either way.
#pragma once

#include <array>
#include <span>

#include "boresight/geometry/box.h"

namespace boresight::detail {

inline constexpr size_t kQuadNumbers = 8;
using Quad = std::array<double, kQuadNumbers>;
/// Exactly kQuadNumbers numbers.
using QuadView = std::span<const double>;

/// The width runs along (cos angle, sin angle), in radians with y down, as in Ultralytics.
struct RotatedRect {
  double cx, cy, w, h, angle;
};

[[nodiscard]] Quad quad_of(const RotatedRect& rect);
[[nodiscard]] Quad quad_of(const Corners& box);
[[nodiscard]] Corners quad_bounds(QuadView quad);
[[nodiscard]] double quad_area(QuadView quad);

/// Whether two opposite edges cross, as when the corners are not in order around the shape.
[[nodiscard]] bool edges_cross(QuadView quad);

/// The area that two quadrilaterals share. Concave ones are exact. For one whose edges cross, the
/// smaller loop counts as negative, as in the DOTA devkit.
[[nodiscard]] double quad_overlap(QuadView a, QuadView b);

/// The rectangle of least area that holds the four corners.
[[nodiscard]] RotatedRect enclosing_rect(QuadView quad);

/// A rectangle as the normal distribution with the same mean and covariance.
struct Gaussian {
  explicit Gaussian(const RotatedRect& rect);

  double x, y;
  double xx, yy, xy;
  double spread;  ///< The root of the covariance's determinant.
};

/// ProbIoU (Llerena et al., 2021): one minus the Hellinger distance, with the small addends that
/// Ultralytics uses. 0 if either rectangle has no area.
[[nodiscard]] double prob_iou(const Gaussian& a, const Gaussian& b);

}  // namespace boresight::detail

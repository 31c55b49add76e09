// From masks to polygons.
#pragma once

#include <vector>

#include "boresight/geometry/mask.h"

namespace boresight::detail {

/// x, y, x, y, ...
using Ring = std::vector<double>;

/// The borders of a mask's parts and of its holes, along the edges of its pixels. Together, under
/// the even-odd rule, they enclose exactly the mask.
[[nodiscard]] std::vector<Ring> mask_outlines(EdgeView mask, uint32_t height);

/// One ring that goes round all of `rings`, and from each to the next and back along one line. So
/// it encloses what they do together under the even-odd rule. None may be empty.
[[nodiscard]] Ring bridged_rings(std::span<const Ring> rings);

/// The part of a ring that lies inside `bounds`, by Sutherland and Hodgman's method.
[[nodiscard]] Ring clipped_ring(Ring ring, const Corners& bounds);

/// The extent of a ring that is not empty.
[[nodiscard]] Corners ring_extent(std::span<const double> ring);

}  // namespace boresight::detail

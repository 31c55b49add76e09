// The IoU of two quadrilaterals, with the rounding errors of the DOTA devkit's.
#pragma once

#include "boresight/geometry/quad.h"

namespace boresight::detail {

/// Slow, and less exact than quad_overlap: for deciding, as the devkit would, a pair whose IoU lies
/// on a threshold. Whole-number corners often give exactly 0.5. NaN if neither has an area.
[[nodiscard]] double devkit_iou(QuadView object, QuadView detection);

}  // namespace boresight::detail

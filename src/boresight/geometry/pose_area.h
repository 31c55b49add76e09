// The size of a person, where there is no mask to measure.
#pragma once

#include "boresight/geometry/box.h"

namespace boresight::detail {

/// What CrowdPose takes as the area of the person in `box`.
[[nodiscard]] inline double pose_area_from(const Box& box) { return box.h * box.w * 0.53; }

}  // namespace boresight::detail

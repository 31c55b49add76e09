// The mean distance between the joints of two 3D poses.
#pragma once

#include <array>
#include <vector>

namespace boresight::detail {

using Joint = std::array<double, 3>;
using Skeleton = std::vector<Joint>;

/// MPJPE: each pose is first moved to put its pelvis, midway between joints 2 and 3, at the origin.
[[nodiscard]] double pelvis_aligned_error(Skeleton found, Skeleton truth);

/// PA-MPJPE: `found` is first fitted to `truth` by rotation, one scale and translation.
[[nodiscard]] double procrustes_aligned_error(Skeleton found, Skeleton truth);

}  // namespace boresight::detail

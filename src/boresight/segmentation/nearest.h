// Exact distances from one surface to another. Unlike a distance transform, it never visits the
// space between them.
#pragma once

#include <array>

#include "boresight/segmentation/surfaces.h"

namespace boresight::detail {

/// For each element of `from`, in order, the Euclidean distance to the nearest element of `to`,
/// which must not be empty. `spacing` is along z, y and x.
[[nodiscard]] std::vector<double> nearest_distances(std::span<const SurfaceRun> from,
                                                    std::span<const SurfaceRun> to,
                                                    const std::array<double, 3>& spacing);

}  // namespace boresight::detail

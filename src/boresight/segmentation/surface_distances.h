// Hausdorff and average surface distances and surface Dice, as each of three tools defines them.
#pragma once

#include "boresight/segmentation/surfaces.h"

namespace boresight::detail {

enum class SurfaceConvention {
  kMedPy,     ///< Surface voxels. HD95 is the percentile of both directions' distances, pooled.
  kMonai,     ///< Surface voxels. HD95 is the larger of the two directions' percentiles.
  kDeepMind,  ///< Marching cubes' elements, weighted by area. HD95 is the larger of the two.
};

struct SurfaceDistances {
  double hd = 0;
  double hd95 = 0;
  double asd = 0;   ///< From the prediction to the truth.
  double assd = 0;  ///< The mean of both directions' distances, pooled.
  double nsd = 0;   ///< The share of both surfaces that lies within the tolerance of the other.
};

struct SurfaceRules {
  SurfaceConvention convention = SurfaceConvention::kMedPy;
  double tolerance = 1;
};

/// Both masks have a margin of 1, and neither is empty. `spacing` has an entry for each axis.
[[nodiscard]] SurfaceDistances surface_distances(const LabelEdges& truth,
                                                 const LabelEdges& predicted,
                                                 std::span<const size_t> shape,
                                                 std::span<const double> spacing,
                                                 const SurfaceRules& rules);

}  // namespace boresight::detail

// The area that marching cubes gives a block of 2 x 2 x 2 voxels, and the length that marching
// squares gives 2 x 2 pixels.
#pragma once

#include <span>
#include <vector>

namespace boresight::detail {

/// For each of the 256 blocks in 3D, or the 16 in 2D. A block's code has bit 4 i + 2 j + k (in 2D,
/// 2 j + k) set if its corner (i, j, k) is foreground. The values are surface-distance's.
[[nodiscard]] std::vector<double> block_areas(std::span<const double> spacing);

}  // namespace boresight::detail

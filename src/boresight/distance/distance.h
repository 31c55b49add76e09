// Signed distance maps of 2D and 3D masks, for boundary losses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace boresight {

struct DistanceOptions {
  /// Divides each side of each mask by that side's largest distance, which gives [-1, 1].
  bool normalize = true;
  std::vector<double> spacing;  ///< A voxel's size along each axis of a mask. Empty means 1.
  int threads = 0;              ///< 0 for all CPUs.
};

/// Writes each voxel's exact Euclidean distance to the nearest voxel of the other side: negative
/// inside and positive outside, but zero on foreground that shares a face with background.
///
/// `shape` is [B, H, W] or [B, D, H, W], row-major, and every value but 0 is foreground. The edge
/// of the array is no boundary. An empty mask gives 0. A full one gives -1 or, without `normalize`,
/// minus the length of the array's diagonal. Time is linear in the number of voxels.
/// Throws InvalidInput if the sizes disagree or a spacing is not positive.
void signed_distance(std::span<const uint8_t> masks, std::span<const size_t> shape,
                     std::span<float> out, const DistanceOptions& options = {});

}  // namespace boresight

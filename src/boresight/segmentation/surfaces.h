// The surface of each label of a map, found from its runs.
#pragma once

#include <span>
#include <vector>

#include "boresight/image/label_map.h"

namespace boresight::detail {

/// Where each of `labels`, which are sorted, starts and ends, by turns. Pixel (z, y, x) is at
/// (z * (height + margin) + y) * (width + margin) + x.
using LabelEdges = std::vector<int64_t>;
[[nodiscard]] std::vector<LabelEdges> edges_by_label(const LabelMap& map,
                                                     std::span<const int32_t> labels, int margin);

/// Surface elements that follow each other along a row.
struct SurfaceRun {
  int32_t z, y, first, last;
  uint32_t code;  ///< For blocks, as in block_areas.
};

enum class SurfaceKind {
  kVoxels,  ///< Foreground that shares a face with background or with the outside.
  kBlocks,  ///< Blocks of 2 x 2 (x 2) that hold both values, named by their last corner.
};

/// In row-major order. `edges` has a margin of 1.
[[nodiscard]] std::vector<SurfaceRun> surface_of(const LabelEdges& edges,
                                                 std::span<const size_t> shape, SurfaceKind kind);

}  // namespace boresight::detail

// The vector kernel that reads a dense mask whose rows lie together in memory.
#pragma once

#include "boresight/geometry/mask.h"

namespace boresight::detail {

struct PixelPlace {
  uint32_t x, y;
};

/// Appends, row by row, each pixel that is foreground where the one above it is background, or the
/// reverse. Above a column's first pixel is the last of the column before, or else background.
/// `mask` must have a pixel, and a column stride of 1.
void find_row_changes(const DenseMask& mask, std::vector<PixelPlace>& changes);

}  // namespace boresight::detail

// The band inside a mask's outline, which Boundary IoU compares (Cheng et al., CVPR 2021).
#pragma once

#include "boresight/geometry/mask.h"

namespace boresight::detail {

/// COCO's and LVIS's. Cityscapes uses 0.005.
inline constexpr double kDefaultDilationRatio = 0.02;

/// The band's width in pixels: `ratio` of the image's diagonal, with halves rounded to even, and at
/// least 1.
[[nodiscard]] uint32_t boundary_width(uint32_t height, uint32_t width, double ratio);

/// Works on the runs, so its cost follows the mask's outline and not the image. Holds buffers, so
/// each thread needs its own.
class BoundaryFinder {
 public:
  /// The mask's pixels within `distance` of the background or of the image's border, by chessboard
  /// distance, as in boundary-iou-api. For runs numbered row by row, give the width as `height`.
  void find(EdgeView mask, uint32_t height, uint32_t distance, Edges& boundary);

 private:
  // For each of some columns, the rows at which its runs start and end.
  struct Columns {
    Edges rows;
    std::vector<size_t> starts;

    [[nodiscard]] size_t size() const { return starts.size() - 1; }
    [[nodiscard]] EdgeView operator[](size_t column) const {
      return {rows.data() + starts[column], rows.data() + starts[column + 1]};
    }
  };

  /// Fills `columns_`, and returns the image's column that comes first in it.
  uint32_t erode_vertically(EdgeView mask, uint32_t height, uint32_t distance);
  /// From `columns_` to `interior_`.
  void erode_horizontally(uint32_t first_column, uint32_t height, uint32_t distance);

  Columns columns_;
  Columns suffixes_;
  Edges prefix_, scratch_, interior_;
};

}  // namespace boresight::detail

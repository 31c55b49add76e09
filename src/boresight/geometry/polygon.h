// Polygons to masks, pixel for pixel as in pycocotools.
#pragma once

#include <cmath>

#include "boresight/core/text.h"
#include "boresight/geometry/mask.h"

namespace boresight::detail {

inline constexpr double kMaxPolygonCoordinate = 1e7;
inline constexpr size_t kMaxPolygonCrossings = size_t{1} << 24;

inline void check_polygon_coordinate(double value) {
  if (std::abs(value) <= kMaxPolygonCoordinate) return;
  fail("a polygon has the coordinate {}; each must be finite, and within the limit of {:.0f}",
       value, kMaxPolygonCoordinate);
}

/// Calls `visit` with each ring of packed polygons: a ring's count of numbers, then x, y, x, y, ...
void for_each_ring(std::span<const double> packed, const auto& visit) {
  while (!packed.empty()) {
    const auto size = static_cast<size_t>(packed[0]);
    visit(packed.subspan(1, size));
    packed = packed.subspan(1 + size);
  }
}

/// Reuses its buffers from call to call. Not thread-safe.
class Rasterizer {
 public:
  /// The union of the rings, valid until the next call. A ring's odd last number is not used.
  /// Throws InvalidInput past the limits above; a crossing is an edge passing a column of pixels.
  [[nodiscard]] EdgeView rasterize(std::span<const double> packed, uint32_t height, uint32_t width);

 private:
  struct Point {
    int x, y;
    uint32_t column;  // The first whose centre lies to its right.
  };

  void trace(std::span<const double> ring, Edges& edges);
  void cross(Point from, Point to, uint32_t* edges);
  void sort_crossings(Edges& edges) const;

  uint32_t height_ = 0;
  uint32_t width_ = 0;
  size_t budget_ = 0;
  std::vector<Point> points_;
  uint32_t left_ = 0;             // The ring's first column.
  std::vector<uint32_t> places_;  // For each of its columns, where the next crossing goes.
  Edges united_;
};

}  // namespace boresight::detail

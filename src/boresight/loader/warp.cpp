#include "boresight/loader/warp.h"

#include <algorithm>
#include <cmath>

#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

// The first pixel whose centre is at `coordinate` or beyond, from 0 to `limit`.
int pixel_from(double coordinate, int limit) {
  return static_cast<int>(std::clamp<double>(std::ceil(coordinate - 0.5), 0, limit));
}

// A mask's edges by column, for looking pixels up.
class MaskColumns {
 public:
  MaskColumns(EdgeView edges, ImageSize size) : edges_(edges), size_(size) {
    size_t at = 0;
    for (size_t x = 0; std::cmp_less_equal(x, size.width); ++x) {
      while (at < edges.size() && edges[at] < x * size.height) ++at;
      starts_.push_back(at);
    }
  }

  [[nodiscard]] bool contains(double x, double y) const {
    if (!(x >= 0 && x < size_.width && y >= 0 && y < size_.height)) return false;
    const auto column = static_cast<size_t>(x);
    const EdgeView own = edges_in(column);
    const size_t pixel = column * size_.height + static_cast<size_t>(y);
    return (starts_[column] + (std::ranges::upper_bound(own, pixel) - own.begin())) % 2 != 0;
  }

  // Calls `toggle` with each row at which the column switches on or off.
  void trace(size_t column, const auto& toggle) const {
    if (starts_[column] % 2 != 0) toggle(0);
    for (const uint32_t edge : edges_in(column)) toggle(edge - column * size_.height);
    if (starts_[column + 1] % 2 != 0) toggle(size_.height);
  }

 private:
  [[nodiscard]] EdgeView edges_in(size_t column) const {
    return edges_.subspan(starts_[column], starts_[column + 1] - starts_[column]);
  }

  EdgeView edges_;
  ImageSize size_;
  std::vector<size_t> starts_;
};

}  // namespace

std::vector<double> Affine::of(std::span<const double> points) const {
  std::vector<double> moved(points.size() / 2 * 2);
  for (size_t i = 0; i < moved.size(); i += 2)
    std::ranges::copy((*this)(points[i], points[i + 1]), &moved[i]);
  return moved;
}

std::array<int, 2> covered_span(const Affine& to_source, ImageSize source, int y, int width) {
  const auto [source_x, source_y] = to_source(0, y + 0.5);
  int first = 0;
  int end = width;
  const auto keep_within = [&](double start, double step, int side) {
    if (step == 0) {
      if (start < 0 || start >= side) end = 0;
      return;
    }
    const double a = -start / step;
    const double b = (side - start) / step;
    first = std::max(first, pixel_from(std::min(a, b), width));
    end = std::min(end, pixel_from(std::max(a, b), width));
  };
  keep_within(source_x, to_source.xx, source.width);
  keep_within(source_y, to_source.yx, source.height);
  return {first, std::max(first, end)};
}

Edges warp_mask(EdgeView mask, ImageSize from, const Affine& map, ImageSize to) {
  const MaskColumns columns(mask, from);
  const Affine back = map.inverse();
  const Corners bounds = quad_bounds(map.of(quad_of(corners_of(mask_box(mask, from.height)))));
  const int top = pixel_from(bounds.y1 - 1, to.height);
  const int bottom = pixel_from(bounds.y2 + 1, to.height);
  const int right = pixel_from(bounds.x2 + 1, to.width);
  Edges edges;
  for (int x = pixel_from(bounds.x1 - 1, to.width); x < right; ++x) {
    const auto toggle = [&](int y) {
      const uint32_t edge = static_cast<uint32_t>(x) * to.height + y;
      if (!edges.empty() && edges.back() == edge) {
        edges.pop_back();
      } else {
        edges.push_back(edge);
      }
    };
    if (map.is_upright() && map.yy > 0) {  // A column comes from one column, and a run from a run.
      const double column = back(x + 0.5, 0)[0];
      if (column < 0 || column >= from.width) continue;
      columns.trace(static_cast<size_t>(column), [&](size_t row) {
        toggle(pixel_from(map(0, static_cast<double>(row))[1], to.height));
      });
      continue;
    }
    for (int y = top; y < bottom; ++y) {
      const auto [source_x, source_y] = back(x + 0.5, y + 0.5);
      if (columns.contains(source_x, source_y) != (edges.size() % 2 != 0)) toggle(y);
    }
    if (edges.size() % 2 != 0) toggle(bottom);
  }
  return edges;
}

}  // namespace boresight::detail

// The reference walks each edge on a grid five times finer than the pixels, and switches the mask
// wherever the walk steps across a column's centre: from x = 5c + 2 to 5c + 3, or back. Here those
// steps are computed directly, with the same roundings.
#include "boresight/geometry/polygon.h"

#include <cmath>
#include <utility>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// Wrong below zero, as the reference is.
int as_reference_rounds(double value) {
  return static_cast<int>(value + 0.5);  // NOLINT(bugprone-incorrect-roundings)
}

}  // namespace

EdgeView Rasterizer::rasterize(std::span<const double> packed, uint32_t height, uint32_t width) {
  height_ = height;
  width_ = width;
  budget_ = kMaxPolygonCrossings;
  united_.clear();
  std::vector<Edges> others;
  for_each_ring(packed, [&](std::span<const double> ring) {
    trace(ring);
    sort_crossings(united_.empty() ? united_ : others.emplace_back());
  });
  // In pairs, so that thousands of rings do not cost their square.
  for (size_t i = 0; i + 1 < others.size(); i += 2) {
    others.push_back(mask_union(std::exchange(others[i], {}), std::exchange(others[i + 1], {})));
  }
  if (!others.empty()) united_ = mask_union(united_, others.back());
  return united_;
}

void Rasterizer::trace(std::span<const double> ring) {
  crossings_.clear();
  const size_t points = ring.size() / 2;
  if (points == 0) return;
  const auto fine = [](double value) {
    check_polygon_coordinate(value);
    return as_reference_rounds(5 * value);
  };
  const auto point = [&](size_t i) { return Point{fine(ring[2 * i]), fine(ring[2 * i + 1])}; };
  Point from = point(points - 1);
  for (size_t i = 0; i < points; ++i) {
    const Point to = point(i);
    cross(from, to);
    from = to;
  }
}

void Rasterizer::cross(Point from, Point to) {
  const auto columns_before = [&](int x) {
    return std::min<uint32_t>((std::max(x, 0) + 2) / 5, width_);
  };
  const uint32_t first = columns_before(std::min(from.x, to.x));
  const uint32_t end = columns_before(std::max(from.x, to.x));
  if (first == end) return;
  if (end - first > budget_) {
    fail("a polygon's edges cross more than {} columns of pixels; give it as RLE",
         kMaxPolygonCrossings);
  }
  budget_ -= end - first;
  crossings_.resize(crossings_.size() + (end - first));
  Crossing* out = &crossings_.back() + 1 - (end - first);
  const auto row_of = [&](int y) { return std::min<uint32_t>((std::max(y, 0) + 2) / 5, height_); };

  const bool along_x = std::abs(to.x - from.x) >= std::abs(to.y - from.y);
  if (along_x ? from.x > to.x : from.y > to.y) std::swap(from, to);
  const double dx = to.x - from.x;
  const double dy = to.y - from.y;
  if (along_x) {
    const double slope = dy / dx;
    const int offset = (slope < 0 ? 3 : 2) - from.x;  // Of a step's two ends, the smaller y counts.
    for (uint32_t column = first; column < end; ++column) {
      const int t = static_cast<int>(5 * column) + offset;
      *out++ = {column, row_of(as_reference_rounds(from.y + slope * t))};
    }
    return;
  }
  const double slope = dx / dy;
  const double steps_per_x = dy / dx;
  for (uint32_t column = first; column < end; ++column) {
    const double boundary = 5.0 * column + 3;
    const auto crossed = [&](int t) {
      return (from.x + slope * t + 0.5 >= boundary) == (slope > 0);
    };
    auto t = static_cast<int>((boundary - 0.5 - from.x) * steps_per_x);  // The step before, nearly.
    while (crossed(t)) --t;
    while (!crossed(t + 1)) ++t;
    *out++ = {column, row_of(from.y + t)};
  }
}

void Rasterizer::sort_crossings(Edges& edges) {
  edges.resize(crossings_.size());
  if (crossings_.empty()) return;
  uint32_t left = UINT32_MAX;
  uint32_t right = 0;
  for (const Crossing& crossing : crossings_) {
    left = std::min(left, crossing.column);
    right = std::max(right, crossing.column);
  }
  column_ends_.assign(right - left + 1, 0);
  for (const Crossing& crossing : crossings_) ++column_ends_[crossing.column - left];
  uint32_t total = 0;
  for (uint32_t& count : column_ends_) total += std::exchange(count, total);
  for (const Crossing& crossing : crossings_) {
    edges[column_ends_[crossing.column - left]++] = crossing.column * height_ + crossing.row;
  }
  uint32_t start = 0;
  for (const uint32_t end : column_ends_) {
    if (end - start == 2) {
      const uint32_t a = edges[start];
      const uint32_t b = edges[start + 1];
      edges[start] = std::min(a, b);
      edges[start + 1] = std::max(a, b);
    } else {
      std::sort(edges.begin() + start, edges.begin() + end);
    }
    start = end;
  }
  size_t kept = 0;  // Two switches at one pixel cancel.
  for (const uint32_t edge : edges) {
    if (kept > 0 && edges[kept - 1] == edge) {
      --kept;
    } else {
      edges[kept++] = edge;
    }
  }
  edges.resize(kept);
}

}  // namespace boresight::detail

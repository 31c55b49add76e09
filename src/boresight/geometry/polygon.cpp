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
    trace(ring, united_.empty() ? united_ : others.emplace_back());
  });
  // In pairs, so that thousands of rings do not cost their square.
  for (size_t i = 0; i + 1 < others.size(); i += 2) {
    others.push_back(mask_union(std::exchange(others[i], {}), std::exchange(others[i + 1], {})));
  }
  if (!others.empty()) united_ = mask_union(united_, others.back());
  return united_;
}

void Rasterizer::trace(std::span<const double> ring, Edges& edges) {
  points_.resize(ring.size() / 2);
  if (points_.empty()) return;
  const auto fine = [](double value) {
    check_polygon_coordinate(value);
    return as_reference_rounds(5 * value);
  };
  left_ = UINT32_MAX;
  uint32_t right = 0;
  for (size_t i = 0; i < points_.size(); ++i) {
    const int x = fine(ring[2 * i]);
    points_[i] = {x, fine(ring[2 * i + 1]), std::min<uint32_t>((std::max(x, 0) + 2) / 5, width_)};
    left_ = std::min(left_, points_[i].column);
    right = std::max(right, points_[i].column);
  }
  // The edges' ends tell how many crossings each column has, so each goes straight to its column.
  places_.assign(right - left_ + 1, 0);
  size_t total = 0;
  uint32_t before = points_.back().column;
  for (const Point& point : points_) {
    const uint32_t first = std::min(before, point.column);
    const uint32_t end = std::max(before, point.column);
    ++places_[first - left_];
    --places_[end - left_];
    total += end - first;
    before = point.column;
  }
  if (total > budget_) {
    fail("a polygon's edges cross more than {} columns of pixels; give it as RLE",
         kMaxPolygonCrossings);
  }
  budget_ -= total;
  uint32_t count = 0;
  uint32_t place = 0;
  for (uint32_t& change : places_) {
    count += change;
    change = std::exchange(place, place + count);
  }
  edges.resize(total);
  Point from = points_.back();
  for (const Point& to : points_) {
    if (from.column != to.column) cross(from, to, edges.data());
    from = to;
  }
  sort_crossings(edges);
}

inline void Rasterizer::cross(Point from, Point to, uint32_t* edges) {
  const uint32_t first = std::min(from.column, to.column);
  const uint32_t end = std::max(from.column, to.column);
  const auto add = [edges, places = places_.data(), left = left_, height = height_](uint32_t column,
                                                                                    int y) {
    const uint32_t row = std::min((static_cast<uint32_t>(std::max(y, 0)) + 2) / 5, height);
    edges[places[column - left]++] = column * height + row;
  };

  const bool along_x = std::abs(to.x - from.x) >= std::abs(to.y - from.y);
  const int back = -int{(along_x ? to.x - from.x : to.y - from.y) < 0};  // A swap without a branch.
  const double dx = ((to.x - from.x) ^ back) - back;
  const double dy = ((to.y - from.y) ^ back) - back;
  from = {from.x + ((to.x - from.x) & back), from.y + ((to.y - from.y) & back)};
  if (along_x) {
    const double slope = dy / dx;
    const int offset = (slope < 0 ? 3 : 2) - from.x;  // Of a step's two ends, the smaller y counts.
    for (uint32_t column = first; column < end; ++column) {
      const int t = static_cast<int>(5 * column) + offset;
      add(column, as_reference_rounds(from.y + slope * t));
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
    add(column, from.y + t);
  }
}

void Rasterizer::sort_crossings(Edges& edges) const {
  uint32_t* const all = edges.data();
  const auto order = [&](uint32_t i, uint32_t j) {
    const uint32_t least = std::min(all[i], all[j]);
    all[j] ^= all[i] ^ least;
    all[i] = least;
  };
  uint32_t start = 0;
  for (const uint32_t end : places_) {
    if (end - start == 2) {
      order(start, start + 1);
    } else if (end - start <= 8) {
      for (uint32_t i = start + 1; i < end; ++i) {
        for (uint32_t j = i; j > start; --j) order(j - 1, j);
      }
    } else {
      std::sort(all + start, all + end);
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

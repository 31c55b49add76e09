#include "boresight/geometry/outline.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace boresight::detail {
namespace {

using GridPoint = std::array<uint32_t, 2>;

// The two ends, left then right, of the top and of the bottom of each run within a column.
std::vector<GridPoint> run_corners(EdgeView mask, uint32_t height) {
  std::vector<GridPoint> ends;
  for (size_t i = 0; i < mask.size(); i += 2) {
    for (uint32_t at = mask[i]; at < mask[i + 1];) {
      const uint32_t x = at / height;
      const uint32_t top = at % height;
      const uint32_t bottom = top + std::min(height - top, mask[i + 1] - at);
      ends.insert(ends.end(), {{x, top}, {x + 1, top}, {x, bottom}, {x + 1, bottom}});
      at += bottom - top;
    }
  }
  return ends;
}

// The place in `ring` of the x of its vertex nearest to the point.
size_t nearest_vertex(const Ring& ring, double x, double y) {
  const auto distance = [&](size_t i) {
    return (ring[i] - x) * (ring[i] - x) + (ring[i + 1] - y) * (ring[i + 1] - y);
  };
  size_t best = 0;
  for (size_t i = 2; i < ring.size(); i += 2) {
    if (distance(i) < distance(best)) best = i;
  }
  return best;
}

// Appends the vertices from the place `first` on, to `steps` numbers further round the ring.
void walk_ring(const Ring& ring, size_t first, size_t steps, Ring& out) {
  for (size_t i = 0; i < steps + 2; ++i) out.push_back(ring[(first + i) % ring.size()]);
}

}  // namespace

std::vector<Ring> mask_outlines(EdgeView mask, uint32_t height) {
  // On each line between two columns, the border joins the ends in pairs from the top down.
  const std::vector<GridPoint> ends = run_corners(mask, height);
  std::vector<size_t> order(ends.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t end) { return ends[end]; });
  std::vector<size_t> partner(ends.size());
  for (size_t i = 0; i < order.size(); ++i) partner[order[i]] = order[i ^ 1];

  std::vector<Ring> rings;
  std::vector<bool> walked(ends.size() / 2);
  for (const size_t start : order) {
    Ring ring;
    for (size_t end = start; !walked[end / 2]; end = partner[end ^ 1]) {
      walked[end / 2] = true;
      const GridPoint& from = ends[end ^ 1];
      const GridPoint& to = ends[partner[end ^ 1]];
      if (from == to) continue;  // The border goes straight on.
      for (const uint32_t value : {from[0], from[1], to[0], to[1]}) ring.push_back(value);
    }
    if (!ring.empty()) rings.push_back(std::move(ring));
  }
  return rings;
}

Ring bridged_rings(std::span<const Ring> rings) {
  if (rings.size() <= 1) return rings.empty() ? Ring() : rings[0];
  // On the way out each ring is walked from its entry to its exit, and on the way back the rest.
  std::vector<size_t> entries(rings.size());
  std::vector<size_t> steps(rings.size());
  Ring all;
  for (size_t i = 0; i < rings.size(); ++i) {
    const Ring& ring = rings[i];
    if (i + 1 < rings.size()) {
      const Ring& next = rings[i + 1];
      const size_t near = nearest_vertex(ring, next[0], next[1]);
      const size_t entry = entries[i + 1] = nearest_vertex(next, ring[near], ring[near + 1]);
      const size_t exit = nearest_vertex(ring, next[entry], next[entry + 1]);
      steps[i] = (exit + ring.size() - entries[i]) % ring.size();
    }
    walk_ring(ring, entries[i], steps[i], all);
  }
  for (size_t i = rings.size(); i-- > 0;)
    walk_ring(rings[i], entries[i] + steps[i], rings[i].size() - steps[i], all);
  return all;
}

Ring clipped_ring(Ring ring, const Corners& bounds) {
  const std::array<double, 4> limits = {bounds.x1, bounds.y1, bounds.x2, bounds.y2};
  for (size_t side = 0; side < 4; ++side) {
    const size_t axis = side % 2;
    const double limit = limits[side];
    const auto inside = [&](const double* p) {
      return side < 2 ? p[axis] >= limit : p[axis] <= limit;
    };
    Ring kept;
    for (size_t i = 0; i < ring.size(); i += 2) {
      const double* const a = &ring[i];
      const double* const b = &ring[(i + 2) % ring.size()];
      if (inside(a)) kept.insert(kept.end(), a, a + 2);
      if (inside(a) == inside(b)) continue;
      const double share = (limit - a[axis]) / (b[axis] - a[axis]);
      std::array<double, 2> crossing = {a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])};
      crossing[axis] = limit;
      kept.insert(kept.end(), crossing.begin(), crossing.end());
    }
    ring = std::move(kept);
  }
  return ring;
}

Corners ring_extent(std::span<const double> ring) {
  Corners c{ring[0], ring[1], ring[0], ring[1]};
  for (size_t i = 2; i + 1 < ring.size(); i += 2) {
    c = {std::min(c.x1, ring[i]), std::min(c.y1, ring[i + 1]), std::max(c.x2, ring[i]),
         std::max(c.y2, ring[i + 1])};
  }
  return c;
}

}  // namespace boresight::detail

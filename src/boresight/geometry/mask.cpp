#include "boresight/geometry/mask.h"

#include <cstring>
#include <numeric>

#include "boresight/geometry/row_changes.h"

namespace boresight::detail {
namespace {

// The first of `count` bytes from `at` on that is not foreground, or not background.
size_t end_of_run(const uint8_t* bytes, size_t at, size_t count, bool foreground) {
  if (foreground) {
    const void* zero = std::memchr(bytes + at, 0, count - at);
    return zero == nullptr ? count : static_cast<const uint8_t*>(zero) - bytes;
  }
  for (uint64_t word = 0; at + 8 <= count; at += 8) {
    std::memcpy(&word, bytes + at, 8);
    if (word != 0) break;
  }
  while (at < count && bytes[at] == 0) ++at;
  return at;
}

// Rows lie together in memory: find where each differs from the row above, then sort by column.
Edges edges_from_rows(const DenseMask& mask) {
  std::vector<PixelPlace> changes;
  changes.reserve(2 * size_t{mask.width});
  find_row_changes(mask, changes);
  std::vector<uint32_t> starts(size_t{mask.width} + 1);
  for (const PixelPlace& change : changes) ++starts[change.x + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Edges edges(changes.size());
  for (const auto [x, y] : changes) edges[starts[x]++] = x * mask.height + y;
  return edges;
}

Edges edges_from_columns(const DenseMask& mask) {
  Edges edges;
  std::vector<uint8_t> gathered(mask.row_stride == 1 ? 0 : mask.height);
  for (uint32_t x = 0; x < mask.width; ++x) {
    const uint8_t* column = mask.pixels + x * mask.column_stride;
    for (uint32_t y = 0; y < gathered.size(); ++y) gathered[y] = column[y * mask.row_stride];
    if (!gathered.empty()) column = gathered.data();
    for (size_t y = 0;;) {
      y = end_of_run(column, y, mask.height, edges.size() % 2 == 1);
      if (y == mask.height) break;
      edges.push_back(x * mask.height + y);
    }
  }
  return edges;
}

}  // namespace

uint64_t edges_from_counts(std::span<const uint32_t> counts, Edges& edges) {
  edges.resize(counts.size());
  uint64_t sum = 0;
  for (size_t i = 0; i < counts.size(); ++i) edges[i] = sum += counts[i];
  edges.resize(counts.size() & ~size_t{1});
  return sum;
}

std::vector<uint32_t> counts_from_edges(EdgeView edges, uint32_t pixels) {
  std::vector<uint32_t> counts;
  uint32_t at = 0;
  for (const uint32_t edge : edges) {
    counts.push_back(edge - at);
    at = edge;
  }
  if (at < pixels || counts.empty()) counts.push_back(pixels - at);
  return counts;
}

Edges edges_from_dense(const DenseMask& mask) {
  if (mask.height == 0 || mask.width == 0) return {};
  Edges edges = mask.column_stride == 1 ? edges_from_rows(mask) : edges_from_columns(mask);
  if (edges.size() % 2 == 1) edges.push_back(mask.height * mask.width);
  return edges;
}

uint32_t mask_area(EdgeView edges) {
  uint32_t area = 0;
  for (size_t i = 0; i < edges.size(); i += 2) area += edges[i + 1] - edges[i];
  return area;
}

Box mask_box(EdgeView edges, uint32_t height) {
  uint32_t left = UINT32_MAX;
  uint32_t top = UINT32_MAX;
  uint32_t right = 0;
  uint32_t bottom = 0;
  for (size_t i = 0; i < edges.size(); i += 2) {
    if (edges[i] == edges[i + 1]) continue;
    const uint32_t first = edges[i];
    const uint32_t last = edges[i + 1] - 1;
    const bool wraps = first / height != last / height;
    left = std::min(left, first / height);
    right = last / height + 1;
    top = std::min(top, wraps ? 0 : first % height);
    bottom = std::max(bottom, wraps ? height : last % height + 1);
  }
  if (right == 0) return {};
  return box_from({1.0 * left, 1.0 * top, 1.0 * right, 1.0 * bottom});
}

Edges mask_union(EdgeView a, EdgeView b) {
  Edges edges;
  edges.reserve(a.size() + b.size());
  while (!a.empty() || !b.empty()) {
    EdgeView& next = b.empty() || (!a.empty() && a[0] <= b[0]) ? a : b;
    if (!edges.empty() && next[0] <= edges.back()) {
      edges.back() = std::max(edges.back(), next[1]);
    } else if (next[0] < next[1]) {
      edges.insert(edges.end(), {next[0], next[1]});
    }
    next = next.subspan(2);
  }
  return edges;
}

}  // namespace boresight::detail

#include "boresight/geometry/boundary.h"

#include <algorithm>
#include <cmath>

namespace boresight::detail {
namespace {

// Writes the runs that both have, moved by `offset`, at `out[at]`, and returns where they end.
// `out` grows as needed, so neither input may lie in it unless it has room for both.
size_t intersect_runs(EdgeView a, EdgeView b, uint32_t offset, Edges& out, size_t at) {
  if (out.size() < at + a.size() + b.size()) out.resize(2 * (at + a.size() + b.size()));
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    const uint32_t start = std::max(a[i], b[j]);
    const uint32_t end = std::min(a[i + 1], b[j + 1]);
    out[at] = offset + start;
    out[at + 1] = offset + end;
    at += start < end ? 2 : 0;
    const bool a_ends = a[i + 1] == end;
    const bool b_ends = b[j + 1] == end;
    i += a_ends ? 2 : 0;
    j += b_ends ? 2 : 0;
  }
  return at;
}

}  // namespace

uint32_t boundary_width(uint32_t height, uint32_t width, double ratio) {
  const double diagonal = std::sqrt(1.0 * height * height + 1.0 * width * width);
  return static_cast<uint32_t>(std::clamp(std::nearbyint(ratio * diagonal), 1.0, 1.0 * INT32_MAX));
}

uint32_t BoundaryFinder::erode_vertically(EdgeView mask, uint32_t height, uint32_t distance) {
  columns_.rows.clear();
  columns_.starts.clear();
  uint32_t first_column = 0;
  for (size_t i = 0; i < mask.size(); i += 2) {
    const uint32_t start = mask[i];
    while (i + 2 < mask.size() && mask[i + 1] == mask[i + 2]) i += 2;  // Runs that touch are one.
    const uint64_t end = mask[i + 1];
    if (end - start <= 2 * uint64_t{distance}) continue;
    uint32_t column = start / height;
    for (uint64_t top = uint64_t{column} * height; top < end; top += height, ++column) {
      const uint64_t from = std::max<uint64_t>(start, top) - top + distance;
      const uint64_t to = std::min<uint64_t>(end - top, height);
      if (from + distance >= to) continue;
      if (columns_.starts.empty()) first_column = column;
      while (columns_.starts.size() <= column - first_column)
        columns_.starts.push_back(columns_.rows.size());
      columns_.rows.push_back(from);
      columns_.rows.push_back(to - distance);
    }
  }
  columns_.starts.push_back(columns_.rows.size());
  return first_column;
}

// Van Herk's method: with the columns in blocks as wide as the window, each window is a suffix of
// one block and a prefix of the next. So a column costs three intersections at any distance.
void BoundaryFinder::erode_horizontally(uint32_t first_column, uint32_t height, uint32_t distance) {
  const size_t window = 2 * size_t{distance} + 1;
  const uint32_t whole_column[] = {0, height};
  size_t written = 0;
  for (size_t block = 0; block + window <= columns_.size(); block += window) {
    suffixes_.starts.assign(1, 0);
    for (size_t back = 0; back < window; ++back) {
      const EdgeView column = columns_[block + window - 1 - back];
      const size_t at = suffixes_.starts.back();
      const size_t room = at + column.size() + (back == 0 ? 2 : suffixes_[back - 1].size());
      if (suffixes_.rows.size() < room) suffixes_.rows.resize(2 * room);
      const EdgeView shorter = back == 0 ? whole_column : suffixes_[back - 1];
      suffixes_.starts.push_back(intersect_runs(shorter, column, 0, suffixes_.rows, at));
    }
    EdgeView prefix = whole_column;
    for (size_t step = 0; step < window && block + window + step <= columns_.size(); ++step) {
      if (step > 0) {
        const size_t size =
            intersect_runs(prefix, columns_[block + window + step - 1], 0, scratch_, 0);
        prefix_.swap(scratch_);
        prefix = EdgeView(prefix_).first(size);
      }
      const auto top = static_cast<uint32_t>((first_column + block + step + distance) * height);
      written = intersect_runs(suffixes_[window - 1 - step], prefix, top, interior_, written);
    }
  }
  interior_.resize(written);
}

void BoundaryFinder::find(EdgeView mask, uint32_t height, uint32_t distance, Edges& boundary) {
  interior_.clear();
  if (height > 2 * uint64_t{distance})
    erode_horizontally(erode_vertically(mask, height, distance), height, distance);
  // The interior lies inside the mask, so each of its edges switches the mask off or on again.
  boundary.resize(mask.size() + interior_.size());
  std::merge(mask.begin(), mask.end(), interior_.begin(), interior_.end(), boundary.begin());
}

}  // namespace boresight::detail

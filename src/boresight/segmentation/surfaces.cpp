#include "boresight/segmentation/surfaces.h"

#include <algorithm>
#include <array>

namespace boresight::detail {
namespace {

// Walks a mask and shifted copies of it together, and calls take(start, end, bits) for each stretch
// in which none changes and not all are background. Bit i is the mask at a position less shifts[i].
template <size_t kCopies>
void sweep_copies(const LabelEdges& edges, const std::array<int64_t, kCopies>& shifts,
                  const auto& take) {
  constexpr int64_t kNever = int64_t{1} << 60;
  LabelEdges closed = edges;
  closed.push_back(2 * kNever);
  std::array<const int64_t*, kCopies> next;
  next.fill(closed.data());
  uint32_t bits = 0;
  for (int64_t start = 0;;) {
    int64_t end = kNever;
#pragma GCC unroll 8
    for (size_t i = 0; i < kCopies; ++i) end = std::min(end, *next[i] + shifts[i]);
    if (end == kNever) return;
    if (bits != 0) take(start, end, bits);
#pragma GCC unroll 8
    for (size_t i = 0; i < kCopies; ++i) {
      const uint32_t changes = *next[i] + shifts[i] == end ? 1 : 0;
      bits ^= changes << i;
      next[i] += changes;
    }
    start = end;
  }
}

}  // namespace

std::vector<LabelEdges> edges_by_label(const LabelMap& map, std::span<const int32_t> labels,
                                       int margin) {
  std::vector<LabelEdges> edges(labels.size());
  const auto width = static_cast<int64_t>(map.width());
  const size_t height = map.shape[map.shape.size() - 2];
  int64_t row = 0;
  size_t y = 0;
  uint32_t x = 0;
  for (const LabelRun& run : map.runs) {
    const auto place = labels.empty() || run.label < labels.front()
                           ? labels.end()
                           : std::lower_bound(labels.begin(), labels.end(), run.label);
    if (place != labels.end() && *place == run.label) {
      LabelEdges& own = edges[place - labels.begin()];
      if (!own.empty() && own.back() == row + x) {
        own.pop_back();
      } else {
        own.push_back(row + x);
      }
      own.push_back(row + run.end);
    }
    x = run.end;
    if (x < width) continue;
    x = 0;
    y = y + 1 == height ? 0 : y + 1;
    row += (width + margin) * (y == 0 ? 1 + margin : 1);
  }
  return edges;
}

std::vector<SurfaceRun> surface_of(const LabelEdges& edges, std::span<const size_t> shape,
                                   SurfaceKind kind) {
  const auto row = static_cast<int64_t>(shape.back() + 1);
  const auto slice = row * static_cast<int64_t>(shape[shape.size() - 2] + 1);
  std::vector<SurfaceRun> surface;
  int64_t row_start = -row;
  int32_t z = 0;
  int32_t y = 0;
  // A stretch of blocks may go on into the next row.
  const auto add = [&](int64_t start, int64_t end, uint32_t code) {
    while (start < end) {
      if (start >= row_start + row) {
        z = static_cast<int32_t>(start / slice);
        y = static_cast<int32_t>((start - z * slice) / row);
        row_start = z * slice + y * row;
      }
      const int64_t stop = std::min(end, row_start + row);
      const SurfaceRun run{z, y, static_cast<int32_t>(start - row_start),
                           static_cast<int32_t>(stop - 1 - row_start), code};
      if (SurfaceRun* const last = surface.empty() ? nullptr : &surface.back();
          last != nullptr && last->last + 1 == run.first && last->code == code && last->y == y &&
          last->z == z) {
        last->last = run.last;
      } else {
        surface.push_back(run);
      }
      start = stop;
    }
  };
  const auto sweep = [&]<size_t kCopies>(const std::array<int64_t, kCopies>& shifts) {
    sweep_copies(edges, shifts, [&](int64_t start, int64_t end, uint32_t bits) {
      if (bits == (1U << kCopies) - 1) return;
      if (kind == SurfaceKind::kBlocks) {
        add(start, end, bits);
      } else if ((bits & 1) != 0) {
        add(start, end, 0);
      }
    });
  };
  if (kind == SurfaceKind::kVoxels && shape.size() == 2) {
    sweep(std::array<int64_t, 5>{0, 1, -1, row, -row});
  } else if (kind == SurfaceKind::kVoxels) {
    sweep(std::array<int64_t, 7>{0, 1, -1, row, -row, slice, -slice});
  } else if (shape.size() == 2) {
    sweep(std::array<int64_t, 4>{row + 1, row, 1, 0});
  } else {
    sweep(
        std::array<int64_t, 8>{slice + row + 1, slice + row, slice + 1, slice, row + 1, row, 1, 0});
  }
  return surface;
}

}  // namespace boresight::detail

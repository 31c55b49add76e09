#include "boresight/distance/distance.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/distance/bundle.h"
#include "boresight/distance/envelope.h"

namespace boresight {
namespace {

// A mask as [layers, rows, columns]. A 2D mask has one row in each layer.
struct Grid {
  size_t layers, rows, columns;
  std::array<double, 3> spacing;  // In units of `unit`, so that squares stay within a float.
  double unit;
  double diagonal;

  [[nodiscard]] size_t layer_size() const { return rows * columns; }
  [[nodiscard]] size_t size() const { return layers * rows * columns; }
};

// The largest squared distance on each side.
struct Extremes {
  float inside = 0;
  float outside = 0;
};

struct Scratch {
  detail::Envelope envelope;
  std::vector<float> lines;
  std::vector<float> search;
};

Grid grid_of(std::span<const size_t> axes, std::vector<double> spacing) {
  if (spacing.empty()) spacing.assign(axes.size(), 1);
  if (spacing.size() != axes.size()) {
    detail::fail("spacing has {}, but the masks have {} axes after the batch",
                 detail::counted(spacing.size(), "value"), axes.size());
  }
  const double unit = std::ranges::min(spacing);
  double diagonal = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!(spacing[axis] >= 1e-12 && spacing[axis] <= 1e12 &&
          (unit <= 0 || spacing[axis] <= 1e6 * unit))) {
      detail::fail("spacing holds {}; give sizes from 1e-12 to 1e12, within a factor of 1e6",
                   spacing[axis]);
    }
    diagonal = std::hypot(diagonal, spacing[axis] * static_cast<double>(axes[axis]));
  }
  return {axes[0],     axes.size() == 3 ? axes[1] : 1,
          axes.back(), {spacing[0] / unit, spacing[1] / unit, spacing.back() / unit},
          unit,        diagonal};
}

// Along the first axis, for `count` neighbouring lines at once: one sweep each way counts the
// steps since the side last changed. Leaves signed squares.
void sweep_layers(const uint8_t* __restrict mask, float* __restrict map, size_t count,
                  const Grid& grid, std::vector<float>& scratch) {
  const size_t stride = grid.layer_size();
  std::fill_n(map, count, HUGE_VALF);
  for (size_t at = stride; at < grid.size(); at += stride) {
    for (size_t i = at; i < at + count; ++i) {
      const float so_far = map[i - stride];
      map[i] = ((mask[i] != 0) == (mask[i - stride] != 0) ? so_far : 0) + 1;
    }
  }
  scratch.assign(count, HUGE_VALF);
  float* __restrict const steps = scratch.data();
  const auto spacing = static_cast<float>(grid.spacing[0]);
  for (size_t layer = grid.layers; layer-- > 0;) {
    const uint8_t* const here = mask + layer * stride;
    const uint8_t* const next = layer + 1 < grid.layers ? here + stride : here;
    float* const out = map + layer * stride;
    for (size_t i = 0; i < count; ++i) {
      const float so_far = steps[i];
      const float forward = out[i];
      steps[i] = ((here[i] != 0) == (next[i] != 0) ? so_far : 0) + 1;
      const float distance = (steps[i] < forward ? steps[i] : forward) * spacing;
      out[i] = distance * (here[i] != 0 ? -distance : distance);
    }
  }
}

// `count` lines that start `apart` from each other, of `length` voxels that are `step` apart.
void relax_lines(float* map, size_t count, size_t apart, size_t length, size_t step, double spacing,
                 Scratch& scratch) {
  using detail::kBundleLines;
  if (length == 1) return;
  const size_t width = length <= detail::kLongestBundle ? kBundleLines : 1;
  for (size_t first = 0; first < count; first += width) {
    const size_t lines = std::min(width, count - first);
    if (lines < width) scratch.lines.clear();  // The unused lanes must be zero.
    scratch.lines.resize(width * length);
    float* __restrict const copy = scratch.lines.data();
    const auto each_value = [&](auto action) {
      for (size_t i = 0; i < length; ++i) {
        for (size_t line = 0; line < lines; ++line) {
          action(map[(first + line) * apart + i * step], copy[i * width + line]);
        }
      }
    };
    each_value([](float value, float& copied) { copied = value; });
    if (width == 1) {
      scratch.envelope.relax(copy, length, spacing);
    } else {
      detail::relax_bundle(copy, length, static_cast<float>(spacing), scratch.search);
    }
    each_value([](float& value, float copied) { value = copied; });
  }
}

// Along the other two axes.
Extremes relax_layers(float* map, size_t layers, const Grid& grid, Scratch& scratch) {
  for (size_t layer = 0; layer < layers; ++layer) {
    relax_lines(map + layer * grid.layer_size(), grid.columns, 1, grid.rows, grid.columns,
                grid.spacing[1], scratch);
  }
  relax_lines(map, layers * grid.rows, grid.columns, grid.columns, 1, grid.spacing[2], scratch);
  // On the bits, because compilers vectorise a maximum of integers but not one of floats.
  int32_t inside = 0;
  int32_t outside = 0;
  for (size_t i = 0; i < layers * grid.layer_size(); ++i) {
    outside = std::max(outside, std::bit_cast<int32_t>(map[i]));
    inside = std::max(inside, std::bit_cast<int32_t>(-map[i]));
  }
  return {std::bit_cast<float>(inside), std::bit_cast<float>(outside)};
}

// From signed squares to the result.
void finish_layer(const uint8_t* __restrict mask, float* __restrict map, size_t layer,
                  const Grid& grid, const Extremes& extremes, bool normalize) {
  if (std::isinf(extremes.inside) || std::isinf(extremes.outside)) {
    const auto full = static_cast<float>(normalize ? -1 : -grid.diagonal);
    std::fill_n(map, grid.layer_size(), std::isinf(extremes.inside) ? full : 0);
    return;
  }
  const auto raw = static_cast<float>(1 / grid.unit);
  const float inside = normalize ? -std::sqrt(extremes.inside) : -raw;
  const float outside = normalize ? std::sqrt(extremes.outside) : raw;
  const size_t width = grid.columns;
  for (size_t y = 0; y < grid.rows; ++y, mask += width, map += width) {
    const uint8_t* const above = y > 0 ? mask - width : mask;
    const uint8_t* const below = y + 1 < grid.rows ? mask + width : mask;
    const uint8_t* const before = layer > 0 ? mask - grid.layer_size() : mask;
    const uint8_t* const after = layer + 1 < grid.layers ? mask + grid.layer_size() : mask;
    const auto finish = [&](size_t x, uint8_t left, uint8_t right) {
      const uint8_t least = std::min(std::min(std::min(left, right), std::min(above[x], below[x])),
                                     std::min(before[x], after[x]));
      const float distance = std::sqrt(std::abs(map[x])) / (mask[x] != 0 ? inside : outside);
      map[x] = ((mask[x] != 0) & (least == 0)) ? 0 : distance;
    };
    finish(0, mask[0], mask[width > 1 ? 1 : 0]);
    for (size_t x = 1; x + 1 < width; ++x) finish(x, mask[x - 1], mask[x + 1]);
    if (width > 1) finish(width - 1, mask[width - 2], mask[width - 1]);
  }
}

}  // namespace

void signed_distance(std::span<const uint8_t> masks, std::span<const size_t> shape,
                     std::span<float> out, const DistanceOptions& options) {
  if (shape.size() != 3 && shape.size() != 4) {
    detail::fail("masks has {}; give [B, H, W] or [B, D, H, W]. {}",
                 detail::counted(shape.size(), "axis", "axes"),
                 shape.size() < 3 ? "For one mask, add a batch axis."
                                  : "Fold the classes into the batch axis.");
  }
  const Grid grid = grid_of(shape.subspan(1), options.spacing);
  const size_t batch = shape[0];
  if (masks.size() != batch * grid.size() || out.size() != masks.size()) {
    detail::fail("the shape has {} voxels, but masks has {} and out has {}", batch * grid.size(),
                 masks.size(), out.size());
  }
  const size_t threads = detail::thread_count(options.threads);
  if (masks.empty()) return;
  std::vector<Scratch> scratch(threads);

  // Each step is cut into pieces within a mask too, so that one large volume uses every thread.
  constexpr size_t kLinesAtOnce = 1024;
  const size_t bundles = (grid.layer_size() + kLinesAtOnce - 1) / kLinesAtOnce;
  detail::parallel_for(batch * bundles, threads, [&](size_t task, size_t worker) {
    const size_t start = task % bundles * kLinesAtOnce;
    const size_t at = task / bundles * grid.size() + start;
    sweep_layers(&masks[at], &out[at], std::min(kLinesAtOnce, grid.layer_size() - start), grid,
                 scratch[worker].lines);
  });

  const size_t slab = grid.rows == 1 ? 4 * detail::kBundleLines : 1 + (1 << 15) / grid.layer_size();
  const size_t slabs = (grid.layers + slab - 1) / slab;
  std::vector<Extremes> of_slab(batch * slabs);
  detail::parallel_for(batch * slabs, threads, [&](size_t task, size_t worker) {
    const size_t first = task % slabs * slab;
    of_slab[task] = relax_layers(&out[task / slabs * grid.size() + first * grid.layer_size()],
                                 std::min(slab, grid.layers - first), grid, scratch[worker]);
  });

  std::vector<Extremes> of_mask(batch);
  for (size_t task = 0; task < of_slab.size(); ++task) {
    auto& [inside, outside] = of_mask[task / slabs];
    inside = std::max(inside, of_slab[task].inside);
    outside = std::max(outside, of_slab[task].outside);
  }
  detail::parallel_for(batch * slabs, threads, [&](size_t task, size_t /*worker*/) {
    const size_t first = task % slabs * slab;
    for (size_t layer = first; layer < std::min(first + slab, grid.layers); ++layer) {
      const size_t at = task / slabs * grid.size() + layer * grid.layer_size();
      finish_layer(&masks[at], &out[at], layer, grid, of_mask[task / slabs], options.normalize);
    }
  });
}

}  // namespace boresight

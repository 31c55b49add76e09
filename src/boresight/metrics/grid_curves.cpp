#include "boresight/metrics/grid_curves.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/sum.h"

namespace boresight::detail {
namespace {

double* allocate_array(Array& array, std::vector<size_t> shape) {
  auto values = std::make_shared<Column<double>>(
      std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()));
  array = {std::move(shape), *values, values};
  return values->data();
}

// For each recall threshold, the fewest hits that reach it.
std::vector<uint64_t> hits_needed(const Grid& grid, uint64_t objects) {
  const auto total = static_cast<double>(objects);
  std::vector<uint64_t> needed;
  needed.reserve(grid.recall_thresholds.size());
  for (const double wanted : grid.recall_thresholds) {
    auto hits = static_cast<uint64_t>(std::clamp(wanted * total - 1, 0.0, total));
    while (hits <= objects && static_cast<double>(hits) / total < wanted) ++hits;
    needed.push_back(hits);
  }
  return needed;
}

double recall_of(const CategoryHits& hits, const Grid& grid, size_t range, size_t threshold,
                 size_t cap) {
  if (hits.objects(range) == 0) return -1;
  return static_cast<double>(hits.hits(grid.lane(range, threshold), cap)) /
         static_cast<double>(hits.objects(range));
}

Array recall_array(std::span<const CategoryHits> all, const Grid& grid, size_t threads) {
  Array recall;
  double* const values = allocate_array(
      recall, {grid.thresholds.size(), all.size(), grid.ranges.size(), grid.caps.size()});
  parallel_for(grid.thresholds.size(), threads, [&](size_t threshold, size_t) {
    double* out = values + threshold * all.size() * grid.ranges.size() * grid.caps.size();
    for (const CategoryHits& hits : all) {
      for (size_t range = 0; range < grid.ranges.size(); ++range) {
        for (size_t cap = 0; cap < grid.caps.size(); ++cap)
          *out++ = recall_of(hits, grid, range, threshold, cap);
      }
    }
  });
  return recall;
}

std::pair<Array, Array> curve_arrays(std::span<const CategoryHits> all, const Grid& grid,
                                     size_t threads) {
  const size_t points = grid.recall_thresholds.size();
  const size_t ranges = grid.ranges.size();
  const size_t caps = grid.caps.size();
  const size_t row = all.size() * ranges * caps;
  const std::vector shape = {grid.thresholds.size(), points, all.size(), ranges, caps};
  std::pair<Array, Array> arrays;
  double* const precisions = allocate_array(arrays.first, shape);
  double* const confidences = allocate_array(arrays.second, shape);
  std::vector<std::vector<uint64_t>> needs(all.size() * ranges);
  parallel_for(all.size(), threads, [&](size_t category, size_t) {
    for (size_t range = 0; range < ranges; ++range) {
      if (const uint64_t objects = all[category].objects(range); objects > 0)
        needs[category * ranges + range] = hits_needed(grid, objects);
    }
  });
  parallel_for(grid.thresholds.size(), threads, [&](size_t threshold, size_t) {
    double* const precision = precisions + threshold * points * row;
    double* const scores = confidences + threshold * points * row;
    for (double* const part : {precision, scores}) {
      prefault(std::as_bytes(std::span(part, points * row)));
      for (size_t cell = 0; points > 0 && cell < row; ++cell)
        part[cell] = all[cell / caps / ranges].objects(cell / caps % ranges) > 0 ? 0 : -1;
      for (size_t point = 1; point < points; ++point) std::copy_n(part, row, part + point * row);
    }
    Column<CategoryHits::Point> curve;
    for (size_t cell = 0; cell < row; ++cell) {
      const CategoryHits& hits = all[cell / caps / ranges];
      const std::vector<uint64_t>& needed = needs[cell / caps];
      if (needed.empty() || !hits.has_detections()) continue;
      hits.trace(grid, cell / caps % ranges, threshold, cell % caps, curve);
      // As in the reference, a curve ends at the first point that it misses, even in an unsorted grid.
      for (size_t point = 0; point < points && needed[point] < curve.size(); ++point) {
        precision[point * row + cell] = curve[needed[point]].precision;
        scores[point * row + cell] = hits.score_at(curve, needed[point]);
      }
    }
  });
  return arrays;
}

// `fill(row, out)` writes each row of `width` values in turn. Few are in memory at once.
double mean_of_rows(size_t rows, size_t width, const auto& fill) {
  Column<double> buffer(width + kPairwiseBlock);
  size_t row = 0;
  double* first = buffer.data();
  double* end = first;
  const double sum = pairwise_sum_of(rows * width, [&](size_t count) {
    if (first + count > end) {
      const size_t left = end - first;
      std::memmove(buffer.data(), first, left * sizeof(double));
      first = buffer.data();
      for (end = first + left; first + count > end; end += width) fill(row++, end);
    }
    return std::exchange(first, first + count);
  });
  return sum / static_cast<double>(rows * width);
}

}  // namespace

GridCurves accumulate(std::span<const ImageMatches* const> images, size_t categories,
                      const Grid& grid, size_t threads) {
  const std::vector<CategoryHits> hits = collect_hits(images, categories, grid, threads);
  auto [precision, scores] = curve_arrays(hits, grid, threads);
  return {std::move(precision), std::move(scores), recall_array(hits, grid, threads)};
}

GridMeans::GridMeans(std::span<const ImageMatches* const> images, size_t categories,
                     const Grid& grid, size_t threads)
    : grid_(grid), threads_(threads), steps_(categories) {
  const auto draw = [&](size_t category, const CategoryHits& hits) {
    steps_[category].resize(grid.ranges.size());
    parallel_for(grid.ranges.size(), hits.objects(0) > 4096 ? threads : 1, [&](size_t range, size_t) {
      if (hits.objects(range) > 0) steps_[category][range] = steps_for(hits, range, grid.caps.size() - 1);
    });
  };
  hits_ = std::make_shared<const std::vector<CategoryHits>>(
      collect_hits(images, categories, grid, threads, draw));
}

GridMeans::Steps GridMeans::steps_for(const CategoryHits& hits, size_t range, size_t cap) const {
  std::vector<uint64_t> needed = hits_needed(grid_, hits.objects(range));
  Steps steps{std::vector<uint32_t>(needed.size())};
  for (size_t point = 1; point < needed.size(); ++point)
    steps.step_of_point[point] = steps.step_of_point[point - 1] + (needed[point] != needed[point - 1] ? 1 : 0);
  needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
  const size_t thresholds = grid_.thresholds.size();
  steps.values.resize(needed.size() * thresholds);
  Column<CategoryHits::Point> curve;
  for (size_t threshold = 0; threshold < thresholds; ++threshold) {
    hits.trace(grid_, range, threshold, cap, curve);
    for (size_t step = 0; step < needed.size() && needed[step] < curve.size(); ++step)
      steps.values[step * thresholds + threshold] = curve[needed[step]].precision;
  }
  return steps;
}

std::optional<double> GridMeans::mean(bool is_precision, const GridSlice& slice) const {
  const std::vector<CategoryHits>& all = *hits_;
  std::vector<uint32_t> chosen = slice.categories.value_or(std::vector<uint32_t>());
  for (uint32_t i = 0; !slice.categories && i < all.size(); ++i) chosen.push_back(i);
  std::erase_if(chosen, [&](uint32_t i) { return all[i].objects(slice.range) == 0; });
  std::vector<size_t> thresholds;
  for (size_t i = 0; i < grid_.thresholds.size(); ++i) {
    if (!slice.threshold || *slice.threshold == grid_.thresholds[i]) thresholds.push_back(i);
  }
  const size_t points = is_precision ? grid_.recall_thresholds.size() : 1;
  if (chosen.empty() || thresholds.empty() || points == 0) return std::nullopt;
  if (!is_precision) {
    return mean_of_rows(thresholds.size(), chosen.size(), [&](size_t row, double* out) {
      for (const uint32_t i : chosen)
        *out++ = recall_of(all[i], grid_, slice.range, thresholds[row], slice.cap);
    });
  }
  std::vector<Steps> redrawn;
  std::vector<std::pair<const uint32_t*, const double*>> curves;
  for (const uint32_t i : chosen) {
    const Steps& steps = slice.cap + 1 == grid_.caps.size()
                             ? steps_[i][slice.range]
                             : redrawn.emplace_back(steps_for(all[i], slice.range, slice.cap));
    curves.emplace_back(steps.step_of_point.data(), steps.values.data());
  }
  const size_t stride = grid_.thresholds.size();
  size_t place = 0;
  size_t point = 0;
  return mean_of_rows(thresholds.size() * points, chosen.size(), [&](size_t, double* out) {
    const size_t threshold = thresholds[place];
    for (const auto& [step_of_point, values] : curves)
      *out++ = values[step_of_point[point] * stride + threshold];
    if (++point < points) return;
    point = 0;
    ++place;
  });
}

std::vector<Metric> GridMeans::metrics(std::span<const GridMetric> named) const {
  std::vector<Metric> values(named.size());
  parallel_for(named.size(), threads_, [&](size_t i, size_t) {
    values[i] = {named[i].name, mean(named[i].is_precision, named[i].slice)};
  });
  return values;
}

Array GridMeans::recall() const { return recall_array(*hits_, grid_, threads_); }

std::function<std::pair<Array, Array>()> GridMeans::curves() const {
  return [hits = hits_, grid = grid_, threads = threads_] {
    return curve_arrays(*hits, grid, threads);
  };
}

std::vector<Metric> grid_metrics(std::span<const GridMetric> metrics,
                                 std::span<const ImageMatches* const> images, size_t categories,
                                 const Grid& grid, size_t threads) {
  return GridMeans(images, categories, grid, threads).metrics(metrics);
}

}  // namespace boresight::detail

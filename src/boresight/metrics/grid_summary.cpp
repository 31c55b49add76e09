#include "boresight/metrics/grid_summary.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {

std::optional<double> value_of(const GridMetric& metric, const GridCurves& curves,
                               const Grid& grid) {
  return grid_mean(metric.is_precision ? curves.precision : curves.recall, grid, metric.slice);
}

std::string range_metric_name(const std::string& prefix, const AreaRange& range) {
  const bool usual = range.name == "small" || range.name == "medium" || range.name == "large";
  return usual ? prefix + range.name[0] : prefix + "_" + range.name;
}

Scores grid_scores(const std::vector<GridMetric>& metrics, const GridCurves& curves,
                   const Grid& grid, size_t threads) {
  Scores scores{.precision = curves.precision, .recall = curves.recall, .scores = curves.scores};
  scores.metrics.resize(metrics.size());
  parallel_for(metrics.size(), threads, [&](size_t i, size_t) {
    scores.metrics[i] = {metrics[i].name, value_of(metrics[i], curves, grid)};
  });
  for (size_t i = 0; i < metrics.size(); ++i) {
    const GridSlice& slice = metrics[i].slice;
    const std::string thresholds =
        slice.threshold ? str("{:.2f}", *slice.threshold)
                        : str("{:.2f}:{:.2f}", grid.thresholds.front(), grid.thresholds.back());
    scores.table +=
        str(" {} @[ IoU={:<9} | area={:>6} | maxDets={:>3} ] = {:.3f}\n",
            metrics[i].is_precision ? "Average Precision  (AP)" : "Average Recall     (AR)",
            thresholds, printable(grid.ranges[slice.range].name), grid.caps[slice.cap],
            scores.metrics[i].value.value_or(-1));
  }
  return scores;
}

Recipe grid_recipe(const std::vector<GridMetric>& metrics, const Grid& grid) {
  Recipe recipe{.recall_points = grid.recall_thresholds, .class_agnostic = grid.class_agnostic};
  for (const auto& [name, is_precision, slice] : metrics) {
    Recipe::Term term{is_precision, {}, grid.caps[slice.cap], slice.categories};
    for (size_t i = 0; i < grid.thresholds.size(); ++i) {
      if (!slice.threshold || *slice.threshold == grid.thresholds[i])
        term.lanes.push_back(grid.lane(slice.range, i));
    }
    recipe.terms.push_back(std::move(term));
  }
  // The reference reads unsorted points in a way of its own.
  if (!std::is_sorted(grid.recall_thresholds.begin(), grid.recall_thresholds.end()))
    recipe.terms.clear();
  const auto add_view = [&](size_t i) {
    recipe.views.push_back({str("IoU {:.4g}", grid.thresholds[i]),
                            grid.lane(metrics.front().slice.range, i), grid.thresholds[i]});
  };
  for (const double usual : {0.5, 0.75, 0.9}) {
    const auto near = [&](double threshold) { return std::abs(threshold - usual) < 1e-9; };
    const auto found = std::find_if(grid.thresholds.begin(), grid.thresholds.end(), near);
    if (found != grid.thresholds.end()) add_view(found - grid.thresholds.begin());
  }
  if (recipe.views.empty()) add_view(0);
  return recipe;
}

std::vector<ClassScores> grid_per_class(const Catalog& catalog, const GridCurves& curves,
                                        const Grid& grid, size_t range, size_t threads) {
  std::vector<ClassScores> classes(grid.class_agnostic ? 0 : catalog.categories.size());
  parallel_for(classes.size(), threads, [&](size_t slot, size_t) {
    const auto mean = [&](const Array& array, std::optional<double> threshold) {
      return grid_mean(
          array, grid,
          {range, grid.caps.size() - 1, threshold, std::vector{static_cast<uint32_t>(slot)}});
    };
    classes[slot] = {catalog.categories[slot].id,
                     catalog.categories[slot].name,
                     {{"AP", mean(curves.precision, {})},
                      {"AP50", mean(curves.precision, 0.5)},
                      {"AP75", mean(curves.precision, 0.75)},
                      {"AR", mean(curves.recall, {})}}};
  });
  return classes;
}

}  // namespace boresight::detail

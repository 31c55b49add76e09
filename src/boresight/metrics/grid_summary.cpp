#include "boresight/metrics/grid_summary.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {

std::string range_metric_name(const std::string& prefix, const AreaRange& range) {
  const bool usual = range.name == "small" || range.name == "medium" || range.name == "large";
  return usual ? prefix + range.name[0] : prefix + "_" + range.name;
}

Scores grid_scores(const std::vector<GridMetric>& metrics, const GridMeans& means, bool cap_axis) {
  const Grid& grid = means.grid();
  const auto shaped = [cap_axis](Array array) {
    if (!cap_axis) array.shape.pop_back();
    return array;
  };
  Scores scores{.metrics = means.metrics(metrics), .recall = shaped(means.recall())};
  const auto curves = [shaped, make = means.curves()] {
    const std::pair<Array, Array> arrays = make();
    return std::pair(shaped(arrays.first), shaped(arrays.second));
  };
  if (curves_are_deferred()) {
    scores.deferred_curves = curves;
  } else {
    std::tie(scores.precision, scores.scores) = curves();
  }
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

std::vector<ClassScores> grid_per_class(const Catalog& catalog, const GridMeans& means,
                                        size_t range, size_t threads) {
  const Grid& grid = means.grid();
  std::vector<ClassScores> classes(grid.class_agnostic ? 0 : catalog.categories.size());
  parallel_for(classes.size(), threads, [&](size_t slot, size_t) {
    const auto mean = [&](bool precision, std::optional<double> threshold) {
      return means.mean(precision,
          {range, grid.caps.size() - 1, threshold, std::vector{static_cast<uint32_t>(slot)}});
    };
    classes[slot] = {catalog.categories[slot].id,
                     catalog.categories[slot].name,
                     {{"AP", mean(true, {})},
                      {"AP50", mean(true, 0.5)},
                      {"AP75", mean(true, 0.75)},
                      {"AR", mean(false, {})}}};
  });
  return classes;
}

}  // namespace boresight::detail

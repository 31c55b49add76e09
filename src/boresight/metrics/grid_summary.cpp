#include "boresight/metrics/grid_summary.h"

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

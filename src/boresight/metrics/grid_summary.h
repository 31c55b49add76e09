// The named numbers that are read off a grid's curves, and COCO's table of them.
#pragma once

#include "boresight/metrics/grid_curves.h"

namespace boresight::detail {

/// "APs" for the range "small", and likewise medium and large; "AP_tiny" for any other.
[[nodiscard]] std::string range_metric_name(const std::string& prefix, const AreaRange& range);

/// The metrics, the arrays, and the table with a line for each metric. Without `cap_axis`, the
/// arrays lack their last axis, which must have one entry.
[[nodiscard]] Scores grid_scores(const std::vector<GridMetric>& metrics, const GridMeans& means,
                                 bool cap_axis = true);

[[nodiscard]] Recipe grid_recipe(const std::vector<GridMetric>& metrics, const Grid& grid);

/// Each category's AP, AP50, AP75 and AR in one range, at the largest cap.
[[nodiscard]] std::vector<ClassScores> grid_per_class(const Catalog& catalog,
                                                      const GridMeans& means,
                                                      size_t range, size_t threads);

}  // namespace boresight::detail

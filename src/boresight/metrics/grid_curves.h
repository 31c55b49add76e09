// COCO's accumulation: precision and recall over a grid, equal to pycocotools' byte for byte.
#pragma once

#include <optional>

#include "boresight/metrics/grid_hits.h"

namespace boresight::detail {

/// The reference's arrays. Under COCO's grid they take 200 KB for each category.
struct GridCurves {
  Array precision;  ///< [threshold, recall threshold, category, range, cap]; -1 without objects.
  Array scores;     ///< Likewise.
  Array recall;     ///< [threshold, category, range, cap]
};

[[nodiscard]] GridCurves accumulate(std::span<const ImageMatches* const> images, size_t categories,
                                    const Grid& grid, size_t threads);

/// A selection from `precision` or `recall`.
struct GridSlice {
  size_t range = 0;
  size_t cap = 0;
  std::optional<double> threshold;                  ///< Empty for all.
  std::optional<std::vector<uint32_t>> categories;  ///< Empty for all.
};

/// A mean of precision or of recall, with its name.
struct GridMetric {
  std::string name;
  bool is_precision;
  GridSlice slice;
};

/// The means of those arrays without the arrays, in memory that follows the objects.
class GridMeans {
 public:
  GridMeans(std::span<const ImageMatches* const> images, size_t categories, const Grid& grid,
            size_t threads);

  /// Of the cells that are defined, summed as NumPy does. Empty if there are none.
  [[nodiscard]] std::optional<double> mean(bool is_precision, const GridSlice& slice) const;
  [[nodiscard]] std::vector<Metric> metrics(std::span<const GridMetric> named) const;

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] Array recall() const;
  /// Makes `precision` and `scores` when it is called. It needs neither this nor the matches.
  [[nodiscard]] std::function<std::pair<Array, Array>()> curves() const;

 private:
  // One category's precision in one range, under one cap. Recall thresholds that take the same
  // number of hits share a step.
  struct Steps {
    std::vector<uint32_t> step_of_point;
    std::vector<double> values;  // [step][threshold]
  };

  [[nodiscard]] Steps steps_for(const CategoryHits& hits, size_t range, size_t cap) const;

  Grid grid_;
  size_t threads_;
  std::vector<std::vector<Steps>> steps_;  // [category][range], under the largest cap.
  std::shared_ptr<const std::vector<CategoryHits>> hits_;
};

[[nodiscard]] std::vector<Metric> grid_metrics(std::span<const GridMetric> metrics,
                                               std::span<const ImageMatches* const> images,
                                               size_t categories, const Grid& grid, size_t threads);

}  // namespace boresight::detail

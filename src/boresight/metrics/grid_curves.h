// COCO's accumulation: precision and recall over a grid, equal to pycocotools' byte for byte.
#pragma once

#include <optional>

#include "boresight/metrics/grid.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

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

/// The mean of the cells that are defined, summed as NumPy does. Empty if there are none.
[[nodiscard]] std::optional<double> grid_mean(const Array& array, const Grid& grid,
                                              const GridSlice& slice);

/// A mean of precision or of recall, with its name.
struct GridMetric {
  std::string name;
  bool is_precision;
  GridSlice slice;
};

/// What grid_mean gives each metric, bit for bit, from only the curves that the metrics need.
[[nodiscard]] std::vector<Metric> grid_metrics(std::span<const GridMetric> metrics,
                                               std::span<const ImageMatches* const> images,
                                               size_t categories, const Grid& grid, size_t threads);

}  // namespace boresight::detail

// The work of `compute`: from the matches to torchmetrics' numbers.
#pragma once

#include "boresight/compat/torchmetrics/options.h"
#include "boresight/metrics/grid_curves.h"

namespace boresight::detail::torchmetrics {

/// Of one image and label: a row for each detection, by falling score, and a column for each
/// object.
struct IouMatrix {
  size_t image;
  int32_t label;
  size_t columns;
  std::vector<float> values;
};

/// Of boxes or of masks. -1 stands for a number that is not defined.
struct ShapeResults {
  std::vector<Metric> metrics;  ///< The twelve, by torchmetrics' names. Each has a value.
  std::vector<double> class_ap, class_ar;  ///< With `class_metrics`.
  GridCurves curves;                       ///< With `extended_summary`,
  std::vector<IouMatrix> ious;             ///< as are these.
};

struct Results {
  size_t images = 0;
  std::vector<int32_t> labels;
  /// torchmetrics gives only twelve times -1: there is no image, or masks alone are scored and one
  /// side has none.
  bool blank = false;
  ShapeResults boxes, masks;
};

[[nodiscard]] Results compute(std::span<const std::string_view> state, const Options& options,
                              size_t threads);

}  // namespace boresight::detail::torchmetrics

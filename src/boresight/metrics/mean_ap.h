// Areas under precision-recall curves, and their mean over classes.
#pragma once

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

struct PrPoint {
  double recall;
  double precision;
};
using PrCurve = std::vector<PrPoint>;

/// The area under the curve once precision is made to fall. Pascal VOC's from 2010 on.
[[nodiscard]] double all_points_ap(const PrCurve& curve);
/// VOC 2007's: the mean of the best precision at recall 0, 0.1, ... 1 or more.
[[nodiscard]] double eleven_point_ap(const PrCurve& curve);
/// Trapezoids under the curve as it is, from recall 0 and precision 1.
[[nodiscard]] double trapezoid_ap(const PrCurve& curve);

/// Each class's "AP" in the matches' one lane, and "mAP" over the classes that have objects.
[[nodiscard]] Scores mean_ap_scores(const Summary& summary, double (*area)(const PrCurve&));

/// What mean_ap_scores does with `area`, for matches made at the IoU `threshold`.
[[nodiscard]] Recipe mean_ap_recipe(double (*area)(const PrCurve&), double threshold);

/// A line for each metric: "  easy = 0.9003".
[[nodiscard]] std::string metrics_table(const std::vector<Metric>& metrics,
                                        std::string_view unit = {});

}  // namespace boresight::detail

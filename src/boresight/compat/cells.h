// Matching and accumulation on pycocotools' own intermediate values, for code that reads or
// replaces them. These keep its defects: a match is stored as an id, and a NaN passes every
// threshold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace boresight::detail {

/// One image and category, under one area range.
struct CellInput {
  struct Object {
    double id;
    bool ignored, crowd;
    size_t column;  ///< In `ious`.
  };
  struct Found {
    double id;
    bool out_of_range;
  };

  std::vector<Object> objects;  ///< The ignored ones last.
  std::vector<Found> found;     ///< By falling score.
  std::vector<double> ious;     ///< Empty, or a row of `columns` for each detection.
  size_t columns = 0;
};

/// Each has a row for each threshold.
struct CellMatches {
  std::vector<double> object_of;     ///< For each detection, its object's id, or 0.
  std::vector<double> detection_of;  ///< The reverse.
  std::vector<uint8_t> ignored;      ///< For each detection.
};

[[nodiscard]] CellMatches match_cell(const CellInput& cell, std::span<const double> thresholds);

/// A category's detections under one threshold, range and cap, by falling score.
struct RankedOutcomes {
  std::span<const double> scores;
  std::span<const uint8_t> matched, ignored;
  size_t objects;  ///< Those that count. At least 1.
};

/// Appends the precision and the score at each recall threshold. Returns the final recall.
double sample_curve(const RankedOutcomes& ranked, std::span<const double> recall_thresholds,
                    std::vector<double>& precision, std::vector<double>& scores);

/// Places by falling score. Ties keep their order, and NaNs come last.
[[nodiscard]] std::vector<size_t> order_by_score(std::span<const double> scores);

}  // namespace boresight::detail

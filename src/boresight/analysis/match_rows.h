// Diagnosed images as rows of matches, and the confusion matrix and calibration that follow.
#pragma once

#include "boresight/analysis/diagnosis.h"
#include "boresight/analysis/matched.h"
#include "boresight/analysis/matches.h"

namespace boresight::detail {

/// One for each of `matched.images`, in the first view of `matched.recipe`. The protocol must have
/// a similarity, and `found` must hold what was added to `scored`.
[[nodiscard]] std::vector<DiagnosedImage> diagnose_images(const Evaluation& scored,
                                                          const Intake& found,
                                                          const Matched& matched);

/// A Match without its shape. What is absent is kNone or NaN.
struct MatchRow {
  uint32_t image;  ///< Among the diagnosed images.
  uint32_t category;
  uint32_t other_category;
  uint32_t detection;  ///< In Intake::table.
  uint32_t object;     ///< In Truth::table.
  Outcome outcome;
  /// This detection of the wrong class and this missed object are each other's partners, and share
  /// a cell of the confusion matrix. Other mistakes count against the background.
  bool confused;
  double score;
  double iou;
};

/// In the order of Matches::rows.
[[nodiscard]] std::vector<MatchRow> match_rows(std::span<const DiagnosedImage> images,
                                               std::optional<double> min_score = {});

[[nodiscard]] ConfusionMatrix confusion_matrix(std::span<const MatchRow> rows, size_t categories);

/// `claims` are of one lane. Empty if none counts, or if a score is outside 0 to 1.
[[nodiscard]] std::optional<Calibration> calibration_of(std::span<const Claim> claims,
                                                        int bins = kCalibrationBins);

/// Null, or {"error", "bins": [{"low", "high", "detections", "mean_score", "precision"}]}.
void write_calibration(auto& json, const std::optional<Calibration>& calibration) {
  if (!calibration) {
    json.value(std::optional<double>());
    return;
  }
  json.begin_object().key("error").value(calibration->error).key("bins").begin_array();
  for (const Calibration::Bin& bin : calibration->bins) {
    json.begin_object().key("low").value(bin.low).key("high").value(bin.high);
    json.key("detections").value(bin.detections).key("mean_score").value(bin.mean_score);
    json.key("precision").value(bin.precision).end_object();
  }
  json.end_array().end_object();
}

}  // namespace boresight::detail

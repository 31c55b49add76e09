// Everything that a report says, before it is put into words.
#pragma once

#include "boresight/analysis/diagnosis.h"
#include "boresight/analysis/report.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {

/// Curves are drawn at this many even steps of recall, both ends included.
inline constexpr size_t kCurvePoints = 101;

struct ClassFindings {
  WorkingPoint best;
  std::vector<std::vector<double>> curves;  ///< For each view. Empty without objects.
};

struct WorstImage {
  Id id;
  ImageInfo info;
  WorkingPoint counts;      ///< At the overall best threshold.
  DiagnosedImage contents;  ///< Empty where the protocol has no similarity.
};

struct Findings {
  /// Adds `results` to `scored`, which must be empty, and keeps a reference to its truth.
  Findings(Evaluation& scored, Table results, size_t worst_count);

  const Truth& truth;
  Recipe recipe;
  Scores scores;
  std::optional<Intake> found;
  size_t images = 0;  ///< Or videos, if the recipe joins their frames.

  // In the recipe's first view. Without one, all of these are empty.
  std::optional<WorkingPoint> best;
  std::vector<WorkingPoint> sweep;  ///< A few hundred thresholds, falling.
  std::vector<ClassFindings> classes;
  std::optional<Losses> losses;
  std::vector<Confusion> confusions;
  std::vector<WorstImage> worst;
};

/// `images` may be empty.
[[nodiscard]] Report report_of(const Findings& findings, const std::filesystem::path& images);

}  // namespace boresight::detail

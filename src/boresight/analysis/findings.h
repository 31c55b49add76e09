// Everything that a report says, before it is put into words.
#pragma once

#include "boresight/analysis/calibration.h"
#include "boresight/analysis/diagnosis.h"
#include "boresight/eval/evaluation.h"

namespace boresight::detail {

/// Curves are drawn at this many even steps of recall, both ends included.
inline constexpr size_t kCurvePoints = 101;
inline constexpr size_t kConfusionsKept = 20;

struct ClassFindings {
  WorkingPoint best;
  std::vector<std::vector<double>> curves;  ///< For each view. Empty without objects.
};

struct WorstImage {
  Id id;
  ImageInfo info;
  WorkingPoint counts;  ///< At the overall best threshold.
};

/// An image or a video, and the headline metric on it alone.
struct LoneScore {
  Id id;
  std::string file_name;
  double value = 0;
};

struct Findings {
  /// Adds `results` to `scored`, which must be empty, and keeps a reference to its truth.
  Findings(Evaluation& scored, Table results, size_t worst_count);
  /// Likewise for a file or folder of label maps.
  Findings(Evaluation& scored, const std::filesystem::path& results, size_t worst_count);

  const Truth& truth;
  Recipe recipe;
  Scores scores;
  std::string results_source;
  std::optional<Intake> found;
  size_t images = 0;  ///< Or videos, if the recipe joins their frames.

  // In the recipe's first view. Without one, all of these are empty.
  std::optional<WorkingPoint> best;
  std::vector<WorkingPoint> sweep;  ///< A few hundred thresholds, falling.
  std::vector<ClassFindings> classes;
  std::optional<Losses> losses;
  std::vector<Confusion> confusions;
  std::vector<WorstImage> worst;
  std::optional<Calibration> calibration;
  std::vector<Id> ids;                    ///< Of the images,
  std::vector<DiagnosedImage> diagnosed;  ///< and each one's matches. Blank without a similarity.

  /// In place of `worst`, for label maps and for videos without ranked detections.
  std::vector<LoneScore> lowest;
};

}  // namespace boresight::detail

// Results that are read, scored and diagnosed, with the rows that they came from.
#pragma once

#include <variant>

#include "boresight/analysis/diagnosis.h"
#include "boresight/analysis/matched.h"

namespace boresight::detail {

using ResultSource = std::variant<std::filesystem::path, Detections>;

struct DiagnosedResults {
  /// Adds the results to `scored`, which must be empty and outlive this. Its protocol must have a
  /// similarity and a view.
  DiagnosedResults(Evaluation& scored, const ResultSource& results);

  Intake found;
  Scores scores;
  Matched matched;
  std::vector<DiagnosedImage> images;  ///< One for each of `matched.images`.
};

}  // namespace boresight::detail

// What the ranks report of an evaluation, merged into one list of metrics.
#pragma once

#include <string>
#include <vector>

#include "boresight/train/run.h"

namespace boresight::detail {

struct ReportedMetric {
  std::string name;
  double value = 0;  ///< NaN where undefined.
  bool higher_is_better = true;
  bool plain = false;  ///< No protocol vouches for its direction.
};

struct MergedMetrics {
  std::vector<ReportedMetric> metrics;  ///< In the order of their first mention, by rank.
  std::vector<NamedScores> from_shares;
  std::vector<std::string> warnings;
};

/// One rank's message. Throws InvalidInput for a share whose sizes disagree.
[[nodiscard]] std::string pack_results(const std::vector<EvaluationResult>& results);

/// From every rank's message. Shares are combined; of any other metric, the first rank's counts.
[[nodiscard]] MergedMetrics merge_results(const std::vector<std::string>& messages);

/// `name` for one value with no classes. Otherwise "name/CLASS" for each, after `name` for the mean
/// of those that are not NaN.
[[nodiscard]] Scores plain_scores(const std::string& name, const std::vector<std::string>& classes,
                                  const std::vector<double>& values);

}  // namespace boresight::detail

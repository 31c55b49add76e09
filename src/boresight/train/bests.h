// Following the best scores, so that no checkpoint that may be the wanted one is pruned.
#pragma once

#include <map>

#include "boresight/train/rank_metrics.h"
#include "boresight/train/state.h"

namespace boresight::detail {

struct Judgement {
  std::optional<double> score;  ///< Of the metric that picks the best, if it is defined.
  bool save = false;            ///< A best has changed.
  std::vector<std::string> warnings;
};

/// Updates the bests and the patience from an evaluation's `metrics`, of which there is at least
/// one. Throws InvalidInput, and changes nothing, if `options` names a metric that is not there.
[[nodiscard]] Judgement judge_metrics(const std::vector<ReportedMetric>& metrics,
                                      const RunOptions& options, RunState& state);

/// "highest-AP" or "lowest-HD95".
[[nodiscard]] std::string label_of(const BestScore& best);

/// For CheckpointInfo. A run that has only ever followed one best needs only the label "best".
[[nodiscard]] std::map<std::string, int64_t> labels_of(const Progress& progress);

/// Forgets each best whose step is not among `steps`, and returns a warning for each.
[[nodiscard]] std::vector<std::string> forget_lost_bests(const std::vector<int64_t>& steps,
                                                         Progress& progress);

/// "  best AP 0.5000 at step 3 (higher is better)", and then the other bests. Empty if there is
/// none.
[[nodiscard]] std::string describe_bests(const Progress& progress);

}  // namespace boresight::detail

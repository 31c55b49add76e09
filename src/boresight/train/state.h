// All that a run must remember across a kill.
#pragma once

#include <map>

#include "boresight/checkpoint/json_value.h"
#include "boresight/core/json_writer.h"
#include "boresight/train/run.h"
#include "boresight/train/value_sums.h"

namespace boresight::detail {

/// Where each log stood, by a name of the log's choosing.
using LogMarks = std::map<std::string, int64_t>;

struct RunState {
  std::string id;
  std::string config;
  int64_t world_size = 1;
  Progress progress;
  bool stopped_early = false;
  bool evaluation_due = false;
  int64_t evaluated_step = -1;
  int64_t logged_step = 0;
  std::optional<double> last_gain;  ///< The score that last renewed the patience,
  int64_t evaluations_without_gain = 0;
  ValueSums unlogged;  ///< This rank's values since the last log.
  ValueSums epoch;     ///< All ranks' logged values of this epoch.
  LogMarks marks;

  /// Weighs an evaluation's `score`, which is empty if undefined. True if it is the new best.
  bool judge(const std::string& name, std::optional<double> score, bool higher_is_better,
             const RunOptions& options);

  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] static RunState from_json(std::string_view text, const std::string& source);
};

/// As members of the object that is open.
void write_progress(JsonWriter& json, const Progress& progress);
[[nodiscard]] Progress read_progress(const JsonValue& object);

}  // namespace boresight::detail

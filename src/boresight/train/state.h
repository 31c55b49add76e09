// All that a run must remember across a kill.
#pragma once

#include <map>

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
  bool out_of_patience = false;  ///< That, and not a hook, is why it stopped early.
  bool evaluation_due = false;
  int64_t evaluated_step = -1;
  int64_t logged_step = 0;
  std::optional<double> last_gain;  ///< The score that last renewed the patience,
  int64_t evaluations_without_gain = 0;
  ValueSums unlogged;  ///< This rank's values since the last log.
  ValueSums epoch;     ///< All ranks' logged values of this epoch.
  LogMarks marks;

  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] static RunState from_json(std::string_view text, const std::string& source);
};

/// As members of the object that is open.
void write_progress(JsonWriter& json, const Progress& progress);

/// From the text of a run's run.json.
[[nodiscard]] std::pair<Progress, std::string> read_progress_and_status(std::string_view text,
                                                                        const std::string& source);

/// Throws InvalidInput, naming `source`, for any other text.
void require_json_object(std::string_view text, const std::string& source);

}  // namespace boresight::detail

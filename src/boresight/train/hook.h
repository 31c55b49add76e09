// What a run tells its hooks, and what they may ask of it. Hooks see values, never a model.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "boresight/checkpoint/checkpoint.h"
#include "boresight/core/scores.h"

namespace boresight {

enum class Mode { kTrain, kEval, kTest };

/// What the loop should do before its next step.
struct Due {
  bool evaluate = false;
  bool save = false;
  bool stop = false;

  bool operator==(const Due&) const = default;
};

struct Scalar {
  std::string name;
  double value = 0;
};

/// One of an evaluation's results. Its metric "AP" is logged as "name/AP", or as "AP" if unnamed.
struct NamedScores {
  std::string name;
  Scores scores;
};

struct BestScore {
  std::string name;
  double value = 0;
  int64_t step = 0;
  int64_t epoch = 0;
  bool higher_is_better = true;
};

struct Progress {
  int64_t epoch = 0;            ///< Finished epochs, which is the current one's index.
  int64_t step = 0;             ///< Finished training steps.
  int64_t step_in_epoch = 0;    ///< Those of the current epoch: the position in the data.
  int64_t steps_per_epoch = 0;  ///< This and the two limits are 0 where unknown.
  int64_t total_epochs = 0;
  int64_t total_steps = 0;
  std::optional<BestScore> best;
  /// Every best whose checkpoint is kept: `best`, those of further metrics, both extremes where a
  /// direction is a guess, and the bests under rules that the run followed earlier.
  std::vector<BestScore> bests;
};

struct LoggedImage {
  std::string tag;
  int index = 0;  ///< How many images this tag already has at this step.
  int width = 0;
  int height = 0;
  std::string png;
};

struct Event {
  /// An evaluation or a test is a run of one epoch in its own mode, inside the training run.
  enum class Kind {
    kRunBegin,  ///< `text`: the run's id. `path`: its folder. `config`: its JSON.
    kRunEnd,    ///< `text`: "finished", "interrupted", "unfinished" or "failed".
    kEpochBegin,
    kEpochEnd,  ///< `values`: the epoch's means over all ranks.
    kStepBegin,
    kStepEnd,     ///< `values`: this rank's, as given to Run::step.
    kLog,         ///< `values`: means over all ranks since the last log, and timings.
    kScores,      ///< `scores`, and in `values` all their metrics (NaN where undefined) and "fps".
    kImage,       ///< `image`. On rank 0 only.
    kCheckpoint,  ///< `path` and `checkpoint`, once committed. On rank 0 only. `values`: "score"
                  ///< and "fps", if these weights were evaluated. `text`: "superseded" if the
                  ///< same step is being saved again.
    kWarning,     ///< `text`.
  };

  Kind kind = Kind::kRunBegin;
  Mode mode = Mode::kTrain;
  Progress progress;
  std::vector<Scalar> values;
  std::vector<NamedScores> scores;
  std::string text;
  std::filesystem::path path;
  CheckpointInfo checkpoint;
  LoggedImage image;
  std::string config;

  /// The first of `values` with this name.
  [[nodiscard]] std::optional<double> value(std::string_view name) const;
};

class Hook {
 public:
  virtual ~Hook() = default;

  /// What one rank's hook asks for becomes due on all ranks at the same step.
  virtual Due on(const Event& event) = 0;
};

/// "train", "eval" or "test".
[[nodiscard]] const char* name_of(Mode mode);
/// "run_begin", "step_end", "log" and so on.
[[nodiscard]] const char* name_of(Event::Kind kind);

}  // namespace boresight

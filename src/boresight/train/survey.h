// Finding runs on disk and checking them, without disturbing one that is under way.
#pragma once

#include "boresight/train/hook.h"

namespace boresight::detail {

struct SurveyedCheckpoint {
  std::filesystem::path path;
  std::optional<CheckpointInfo> info;  ///< Empty if the manifest is damaged.
  uint64_t bytes = 0;
  std::vector<std::string> labels;  ///< Such as "latest", "best" and "final".
  std::string problem;              ///< Empty if it is sound.
};

struct SurveyedRun {
  std::filesystem::path path;
  std::string status = "unknown";  ///< As in kRunEnd, or "running" or "killed".
  Progress progress;
  std::vector<SurveyedCheckpoint> checkpoints;
  std::vector<std::string> problems;  ///< The checkpoints' too.
};

/// The runs in or under `folder`, by path. With `verify`, every checkpoint's files are read.
[[nodiscard]] std::vector<SurveyedRun> survey_runs(const std::filesystem::path& folder,
                                                   bool verify);

}  // namespace boresight::detail

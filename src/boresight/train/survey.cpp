#include "boresight/train/survey.h"

#include <algorithm>
#include <tuple>

#include "boresight/checkpoint/index.h"
#include "boresight/checkpoint/manifest.h"
#include "boresight/checkpoint/writer_lock.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/train/state.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

bool is_run_folder(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder / "checkpoints" / kStoreLockFile, ignored)) return true;
  // A copy may lack the lock, and another tool's run.json is not ours.
  return (fs::exists(folder / "run.json", ignored) &&
          fs::exists(folder / "history.jsonl", ignored)) ||
         (fs::is_directory(folder / "checkpoints", ignored) && !list_checkpoints(folder).empty());
}

void survey_checkpoints(SurveyedRun& run, bool verify) {
  for (const fs::path& path : list_checkpoints(run.path)) {
    SurveyedCheckpoint entry{path};
    try {
      const Checkpoint checkpoint(path);
      entry.info = checkpoint.info();
      entry.bytes = checkpoint.bytes();
      if (verify) checkpoint.verify();
      if (checkpoint.has("run") && entry.info->step >= run.progress.step) {
        const std::string source = printable((path / "run.json").native());
        const Progress saved = RunState::from_json(checkpoint.read("run").json, source).progress;
        if (saved.step > run.progress.step) run.progress = saved;
      }
    } catch (const Error& error) {
      if (!fs::exists(path)) continue;  // The run has just pruned it.
      run.problems.push_back(entry.problem = error.what());
    }
    run.checkpoints.push_back(std::move(entry));
  }
  CheckpointIndex index;
  for (const SurveyedCheckpoint& entry : run.checkpoints) {
    if (entry.problem.empty()) index.add(entry.path, *entry.info);
  }
  for (SurveyedCheckpoint& entry : run.checkpoints) {
    for (const auto& [label, path] : index.links()) {
      if (path != entry.path) continue;
      entry.labels.insert(label == "latest" ? entry.labels.begin() : entry.labels.end(), label);
    }
  }
}

SurveyedRun survey_run(const fs::path& folder, bool verify) {
  SurveyedRun run{folder};
  if (const fs::path file = folder / "run.json"; fs::exists(file)) {
    try {
      std::tie(run.progress, run.status) =
          read_progress_and_status(read_file(file), printable(file.native()));
    } catch (const Error& error) {
      run.problems.emplace_back(error.what());
    }
  }
  if (run.status == "running" && !WriterLock::is_held(folder / "checkpoints"))
    run.status = "killed";
  survey_checkpoints(run, verify);
  return run;
}

}  // namespace

std::vector<SurveyedRun> survey_runs(const fs::path& folder, bool verify) {
  if (!fs::is_directory(folder)) {
    fail("{} is not a folder; give a run's folder or one above it", printable(folder.native()));
  }
  if (is_run_folder(folder)) return {survey_run(folder, verify)};
  std::vector<fs::path> found;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied);
  for (std::error_code ignored; entry != fs::recursive_directory_iterator(); ++entry) {
    check_interrupt();
    if (!entry->is_directory(ignored) || !is_run_folder(*entry)) continue;
    found.push_back(*entry);
    entry.disable_recursion_pending();
  }
  std::ranges::sort(found);
  std::vector<SurveyedRun> runs;
  for (const fs::path& path : found) runs.push_back(survey_run(path, verify));
  return runs;
}

}  // namespace boresight::detail

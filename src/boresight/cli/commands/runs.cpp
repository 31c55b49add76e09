#include "boresight/cli/command.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"
#include "boresight/train/bests.h"
#include "boresight/train/state.h"
#include "boresight/train/survey.h"

namespace boresight::detail {
namespace {

std::string runs_as_json(const std::vector<SurveyedRun>& runs) {
  JsonWriter json;
  json.begin_object().key("runs").begin_array();
  for (const SurveyedRun& run : runs) {
    json.begin_object().key("path").value(run.path.native()).key("status").value(run.status);
    write_progress(json, run.progress);
    json.key("checkpoints").begin_array();
    for (const SurveyedCheckpoint& one : run.checkpoints) {
      json.begin_object().key("path").value(one.path.native());
      json.key("step").value(one.info ? std::optional(one.info->step) : std::nullopt);
      json.key("epoch").value(one.info ? std::optional(one.info->epoch) : std::nullopt);
      json.key("bytes").value(one.bytes).key("labels").array(one.labels);
      json.key("sound").value(one.problem.empty()).end_object();
    }
    json.end_array().key("problems").array(run.problems).end_object();
  }
  return json.end_array().end_object().take();
}

void print_run(const SurveyedRun& run, bool verified, std::ostream& out) {
  const Progress& progress = run.progress;
  const auto of = [](int64_t total) { return total > 0 ? str("/{}", total) : ""; };
  out << str("{}  {}  epoch {}{}  step {}{}", printable(run.path.native()), printable(run.status),
             progress.epoch, of(progress.total_epochs), progress.step, of(progress.total_steps));
  out << describe_bests(progress) << '\n';
  for (const SurveyedCheckpoint& one : run.checkpoints) {
    const char* const health = !one.problem.empty() ? "DAMAGED" : verified ? "verified" : "unread";
    out << str("  {:<22} {:>9.1f} MB  {}", one.path.filename().native(), one.bytes / 1e6, health);
    for (const std::string& label : one.labels) out << "  " << printable(label);
    out << '\n';
  }
  for (const std::string& problem : run.problems) out << "  " << problem << '\n';
}

int list_runs(const Invocation& call) {
  const bool verify = !call.has("--no-verify");
  const std::vector<SurveyedRun> runs = survey_runs(call.text("DIR"), verify);
  if (runs.empty()) call.err << "There is no run in " << printable(call.text("DIR")) << ".\n";
  if (call.json) call.out << runs_as_json(runs) << '\n';
  bool sound = true;
  for (const SurveyedRun& run : runs) {
    if (!call.json) print_run(run, verify, call.out);
    sound &= run.problems.empty();
  }
  return sound ? kExitDone : kExitGateMissed;
}

}  // namespace

Command runs_command() {
  return {"runs",
          "List training runs and verify their checkpoints; exit 1 if any is damaged",
          {{"DIR", Parameter::kRequired, "A run's folder, or one with runs anywhere below it"},
           {"--no-verify", Parameter::kFlag, "Do not read the tensors"}},
          list_runs};
}

}  // namespace boresight::detail

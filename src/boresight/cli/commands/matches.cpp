#include "boresight/analysis/matches.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

int run_matches(const Invocation& call) {
  using Path = std::filesystem::path;
  for (const char* output : {"--out", "--confusion"}) {
    if (call.has(output)) checked_output(call, output, {".csv"}, {"GT", "DT"});
  }
  require_different_outputs(call, "--out", "--confusion");
  MatchOptions options{.bins = static_cast<int>(call.integer("--bins", kCalibrationBins)),
                       .threads = call.threads};
  if (call.has("--min-score")) options.min_score = call.number("--min-score", 0);
  const Matches result =
      matches(Path(call.text("GT")), Path(call.text("DT")), settings_from(call), options);
  if (call.has("--out")) {
    write_file(call.text("--out"), result.to_csv());
    call.err << str("Wrote {} to {}\n", counted(result.rows.size(), "row"),
                    printable(call.text("--out")));
  }
  if (call.has("--confusion")) {
    write_file(call.text("--confusion"), result.confusion_csv());
    call.err << str("Wrote {}\n", printable(call.text("--confusion")));
  }
  return print_scores(call, result.scores, call.json ? result.to_json() : "", result.table());
}

}  // namespace

Command matches_command() {
  return {
      "matches", "List every detection and missed object, with its outcome",
      with_setting_flags(
          {{"GT", Parameter::kRequired, "The ground truth"},
           {"DT", Parameter::kRequired, "The results"},
           {"-o,--out", Parameter::kOptional, "Write the rows, as CSV", "FILE"},
           {"--confusion", Parameter::kOptional, "Write the confusion matrix, as CSV", "FILE"},
           {"--min-score", Parameter::kOptional, "Leave out detections that score less", "NUMBER"},
           {"--bins", Parameter::kOptional, "The calibration's bins (default: 10)", "N"}}),
      run_matches};
}

}  // namespace boresight::detail

#include "boresight/check/check.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/progress_bar.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

int run_check(const Invocation& call) {
  if (call.has("--out")) checked_output(call, "--out", {".html", ".htm"}, {"DATASET", "--results"});
  if (call.has("--suspects")) {
    if (!call.has("--results")) fail("--suspects needs a model's results; add --results");
    checked_output(call, "--suspects", {".csv"}, {"DATASET", "--results"});
  }
  require_different_outputs(call, "--out", "--suspects");
  const std::vector<std::string> given = call.all("DATASET");
  const DatasetCheck result = [&] {
    ProgressBar bar(call.err, "images");
    CheckOptions options{settings_from(call, dataset_check_settings()), call.threads,
                         [&](size_t done, size_t total) { bar.update(done, total); }};
    if (call.has("--results")) options.results = std::filesystem::path(call.text("--results"));
    return check_dataset(std::vector<std::filesystem::path>(given.begin(), given.end()), options);
  }();
  print_notes(call, result.notes);
  print_warnings(call, result.warnings);
  if (call.has("--out")) {
    write_file(call.text("--out"), result.html());
    call.err << str("Wrote {}\n", printable(call.text("--out")));
  }
  if (call.has("--suspects")) {
    write_file(call.text("--suspects"), result.suspects_csv());
    call.err << str("Wrote {}\n", printable(call.text("--suspects")));
  }
  call.out << (call.json ? result.to_json() + '\n' : result.table());
  return result.problem_count() == 0 ? kExitDone : kExitGateMissed;
}

}  // namespace

Command check_command() {
  return {
      "check", "Find leaks, damaged images and bad labels in a dataset; exit 1 if any",
      with_flags_for(dataset_check_settings(),
                     {{"DATASET", Parameter::kOneOrMore, "A dataset, or each of its splits"},
                      {"-o,--out", Parameter::kOptional, "Write an HTML page too", "FILE"},
                      {"--results", Parameter::kOptional,
                       "A model's results, to rank likely wrong labels by", "DT"},
                      {"--suspects", Parameter::kOptional, "Write those labels, as CSV", "FILE"}}),
      run_check};
}

}  // namespace boresight::detail

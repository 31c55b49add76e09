#include "boresight/analysis/report.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

int run_report(const Invocation& call) {
  using Path = std::filesystem::path;
  const Path page = call.text("--out", "report.html");
  const bool writes = call.has("--out") || !call.json;
  if (writes) require_output_file(page, inputs_of(call, "--out", {"GT", "DT"}));
  const Report made =
      report(Path(call.text("GT")), Path(call.text("DT")), settings_from(call),
             {call.text("--images"),
              static_cast<int>(call.integer("--worst", ReportOptions().worst)), call.threads});
  if (writes) {
    write_file(page, made.html);
    call.err << str("Wrote {}\n", printable(page.native()));
  }
  return print_scores(call, made.scores, made.json, made.table);
}

}  // namespace

Command report_command() {
  return {"report", "Write a page that explains the score",
          with_setting_flags(with_output_flags(
              {{"GT", Parameter::kRequired, "The ground truth"},
               {"DT", Parameter::kRequired, "The results"},
               {"-o,--out", Parameter::kOptional,
                "The page (default: report.html, or none with --json)", "FILE"},
               {"--images", Parameter::kOptional, "Show the worst images, from this folder", "DIR"},
               {"--worst", Parameter::kOptional, "How many (default: 12)", "N"}})),
          run_report};
}

}  // namespace boresight::detail

#include "boresight/analysis/report.h"

#include "boresight/cli/outputs.h"
#include "boresight/cli/scoring.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"

namespace boresight::detail {
namespace {

// --images also gives the sizes of YOLO labels whose own pictures are not found.
Settings report_settings(const Invocation& call) {
  Settings settings = settings_from(call);
  const std::filesystem::path truth = call.text("GT");
  if (!call.has("--images") || call.has("--image-dir") ||
      !(is_directory(truth) || is_description(truth)))
    return settings;
  if (Table::of(GroundTruth::read(truth, settings, call.threads)).in_fractions)
    settings.emplace("image_dir", call.text("--images"));
  return settings;
}

int run_report(const Invocation& call) {
  using Path = std::filesystem::path;
  const bool writes = call.has("--out") || !call.json;
  Path page = "report.html";
  if (call.has("--out")) {
    page = checked_output(call, "--out", {".html", ".htm"}, {"GT", "DT"});
  } else if (writes) {
    require_output_file(page, inputs_of(call, "--out", {"GT", "DT"}));
  }
  const Report made =
      report(Path(call.text("GT")), Path(call.text("DT")), report_settings(call),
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

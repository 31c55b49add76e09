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

ReportOptions report_options(const Invocation& call) {
  const ReportOptions usual;
  ReportOptions options{.images = call.text("--images"),
                        .worst = static_cast<int>(call.integer("--worst", usual.worst)),
                        .threads = call.threads,
                        .crops = static_cast<int>(call.integer("--crops", usual.crops)),
                        .link_images = call.has("--link-images"),
                        .by = slice_by_from(call),
                        .interval = call.has("--interval"),
                        .bootstrap = bootstrap_from(call)};
  if (call.has("--against")) options.against = std::filesystem::path(call.text("--against"));
  for (const Parameter& flag : with_bootstrap_flags({})) {
    if (call.has(flag.names) && !options.against && !options.interval)
      fail("{} is for intervals; add --against or --interval", flag.names);
  }
  return options;
}

int run_report(const Invocation& call) {
  using Path = std::filesystem::path;
  const bool writes = call.has("--out") || !call.json;
  Path page = "report.html";
  if (call.has("--out")) {
    page = checked_output(call, "--out", {".html", ".htm"}, {"GT", "DT", "--against"});
  } else if (writes) {
    require_output_file(page, inputs_of(call, "--out", {"GT", "DT", "--against"}));
  }
  ReportOptions options = report_options(call);
  options.page = page;
  const Report made =
      report(Path(call.text("GT")), Path(call.text("DT")), report_settings(call), options);
  if (writes) {
    write_file(page, made.html);
    call.err << str("Wrote {}\n", printable(page.native()));
  }
  return print_scores(call, made.scores, made.json, made.table);
}

}  // namespace

Command report_command() {
  std::vector<Parameter> own = {
      {"GT", Parameter::kRequired, "The ground truth"},
      {"DT", Parameter::kRequired, "The results"},
      {"-o,--out", Parameter::kOptional, "The page (default: report.html, or none with --json)",
       "FILE"},
      {"--images", Parameter::kOptional, "Show the mistakes, from this folder's images", "DIR"},
      {"--crops", Parameter::kOptional, "How many crops the page holds (default: 1000)", "N"},
      {"--link-images", Parameter::kFlag, "Link to the images, and so show every mistake"},
      {"--worst", Parameter::kOptional, "How many of the worst images (default: 12)", "N"},
      {"--against", Parameter::kOptional, "Show what these other results fixed and broke", "DT_B"},
      {"--interval", Parameter::kFlag, "Give each slice its intervals", "", "INTERVALS"}};
  return {
      "report", "Write a page that explains the score and shows the mistakes",
      with_setting_flags(with_bootstrap_flags(with_slice_flags(with_output_flags(std::move(own))))),
      run_report};
}

}  // namespace boresight::detail

#include "boresight/analysis/report.h"

#include "boresight/analysis/page.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

std::string table_of(const Findings& findings) {
  if (!findings.best) return {};
  const std::string& view = findings.recipe.views.front().name;
  std::string text;
  if (const WorkingPoint& best = *findings.best; best.hits > 0) {
    text += str("\n Best F1 ({}): {:.3f}, from score {} up (precision {:.3f}, recall {:.3f})\n",
                view, best.f1(), *best.threshold, best.precision(), best.recall());
  }
  if (findings.losses && findings.losses->base) {
    std::vector<std::string> parts;
    for (size_t fault = 0; fault < kNoFault; ++fault)
      parts.push_back(str("{} {:.3f}", kFaultNames[fault], findings.losses->lost[fault]));
    text += str(" AP lost ({}): {}\n", view, joined(parts));
  }
  return text;
}

std::string table_of(const ReportParts& parts) {
  std::string text = parts.findings.scores.table + table_of(parts.findings);
  if (parts.slices) text += "\n" + parts.slices->table();
  if (!parts.against) return text;
  text += str("\n {}\n", parts.against->comparison.summary());
  if (!parts.rows || !parts.rows->changes) return text;
  const auto count = [&](ChangeKind kind, std::string_view what) {
    return counted(std::ranges::count(*parts.rows->changes, kind, &RowChange::kind), what);
  };
  return text + str(" B loses {} and adds {}; it gains {} and removes {}.\n",
                    count(kLost, "object"), count(kNewFalsePositive, "false positive"),
                    count(kGained, "object"), count(kRemovedFalsePositive, "false positive"));
}

void check_options(const ReportOptions& options) {
  constexpr int kMostImages = 1000;
  constexpr int kMostCrops = 20000;
  if (options.worst < 0 || options.worst > kMostImages)
    fail("`worst` is {}; give from 0 to {}", options.worst, kMostImages);
  if (options.crops < 0 || options.crops > kMostCrops) {
    fail("`crops` is {}; give from 0 to {}, or reach every mistake with `link_images=True`",
         options.crops, kMostCrops);
  }
  if (options.interval && !options.by) fail("`interval` is for slices here; add `by`");
  if (options.link_images && options.images.empty())
    fail("`link_images` needs `images`, the folder that holds the pictures");
  if (std::error_code ignored; !options.images.empty() && !is_directory(options.images, ignored)) {
    fail("{}: there is no such folder; give `images` the folder that holds the images",
         printable(options.images.native()));
  }
}

// One model's results, scored.
struct ScoredModel {
  ScoredModel(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
              const std::variant<std::filesystem::path, Detections>& results,
              const Settings& settings, const ReportOptions& options)
      : evaluator(std::visit(
            [&](const auto& truth) { return Evaluator(truth, settings, options.threads); },
            ground_truth)),
        findings(findings_of(Evaluation::of(evaluator), results, options.worst)) {}

  static Findings findings_of(Evaluation& scored,
                              const std::variant<std::filesystem::path, Detections>& results,
                              size_t worst) {
    const auto* const path = std::get_if<std::filesystem::path>(&results);
    if (path == nullptr) return {scored, Table::of(std::get<Detections>(results)), worst};
    if (scored.map_protocol() != nullptr) return {scored, *path, worst};
    return {scored, scored.protocol().read_detections(*path, scored.truth(), scored.threads()),
            worst};
  }

  Evaluator evaluator;
  Findings findings;
};

}  // namespace

Report report_of(const ReportParts& parts, const ReportOptions& options) {
  Report report{.scores = parts.findings.scores, .table = table_of(parts)};
  std::vector<std::string>& warnings = report.scores.warnings;
  const auto add_new = [&](const std::vector<std::string>& more, std::string_view prefix) {
    for (const std::string& warning : more) {
      if (std::ranges::count(warnings, warning) == 0)
        warnings.push_back(str("{}{}", prefix, warning));
    }
  };
  if (parts.slices) add_new(parts.slices->warnings, "");
  if (parts.against) add_new(parts.against->findings.scores.warnings, "B: ");
  if (!options.images.empty() && !parts.rows) {
    warnings.push_back(
        str("No images are shown, for {} does not score one image's boxes one by one.",
            report.scores.protocol));
  }
  const std::string rows = rows_json(parts, options, warnings);
  JsonWriter json;
  write_score_members(json.begin_object(), report.scores);
  write_members(json, parts);
  report.json = json.end_object().take();
  report.html = page_of(parts, report.json, rows);
  return report;
}

Report with_report_parts(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                         const std::variant<std::filesystem::path, Detections>& results,
                         const Settings& settings, const ReportOptions& options,
                         const std::function<Report(const ReportParts&)>& use) {
  check_options(options);
  const ScoredModel a(ground_truth, results, settings, options);
  const Evaluation& scored = Evaluation::of(a.evaluator);
  BootstrapOptions bootstrap = options.bootstrap;
  bootstrap.missing = Missing::kEmpty;
  ReportParts parts{.findings = a.findings, .settings = scored.settings()};
  if (options.by) {
    parts.slices = options.interval ? slices(a.evaluator, *options.by, bootstrap)
                                    : slices(a.evaluator, *options.by, Missing::kEmpty);
  }
  std::optional<ScoredModel> b;
  if (options.against) {
    b.emplace(ground_truth, *options.against, settings, options);
    parts.against.emplace(Against{b->findings, compare(a.evaluator, b->evaluator, bootstrap)});
    if (options.by)
      parts.against->slices = compare_slices(a.evaluator, b->evaluator, *options.by, bootstrap);
  }
  if (scored.map_protocol() != nullptr) {
    parts.rows = label_map_rows(scored, a.findings, std::get<std::filesystem::path>(results));
  } else if (a.findings.losses) {
    parts.rows = detection_rows(a.findings, b ? &b->findings : nullptr);
  }
  return use(parts);
}

}  // namespace boresight::detail

namespace boresight {

Report report(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
              const std::variant<std::filesystem::path, Detections>& results,
              const Settings& settings, const ReportOptions& options) {
  return detail::with_report_parts(
      ground_truth, results, settings, options,
      [&](const detail::ReportParts& parts) { return report_of(parts, options); });
}

}  // namespace boresight

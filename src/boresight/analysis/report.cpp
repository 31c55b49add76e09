#include "boresight/analysis/report.h"

#include <cmath>

#include "boresight/analysis/gallery.h"
#include "boresight/analysis/members.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::string_view kDataMark = "/* data */";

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

// In thousandths, without the zeros at the end: 1,203 classes have 3,609 curves.
void write_curve(JsonWriter& json, std::span<const double> heights) {
  json.begin_array();
  for (size_t i = 0; i < heights.size() && heights[i] > 0; ++i)
    json.value(std::lround(1000 * heights[i]));
  json.end_array();
}

// What only the page needs.
void write_drawings(JsonWriter& json, const Findings& findings) {
  const auto base_name = [](const std::filesystem::path& path) {
    return (path.has_filename() ? path : path.parent_path()).filename().string();
  };
  json.key("version").value(version()).key("images").value(findings.images);
  json.key("unit").value(findings.recipe.join ? "video" : "image");
  json.key("truth").value(base_name(findings.truth.table.source));
  json.key("results").value(base_name(findings.results_source));
  json.key("base").value(findings.losses ? findings.losses->base : std::nullopt);
  json.key("views").begin_array();
  for (const Recipe::View& view : findings.recipe.views) json.value(view.name);
  json.end_array().key("sweep").begin_array();
  for (const WorkingPoint& point : findings.sweep) {
    write_point(json.begin_object(), point);
    json.end_object();
  }
  json.end_array().key("classes").begin_array();
  for (size_t i = 0; i < findings.classes.size(); ++i) {
    json.begin_object().key("name").value(class_name(findings, i));
    json.key("objects").value(findings.classes[i].best.objects).key("curves").begin_array();
    for (const std::vector<double>& curve : findings.classes[i].curves) {
      if (curve.empty()) {
        json.raw("null");
      } else {
        write_curve(json, curve);
      }
    }
    json.end_array().end_object();
  }
  json.end_array();
}

// Users' text is only in the data. Without a "<" it cannot end its element, and the page's script
// sets it as text alone.
std::string page_with(std::string_view data) {
  const size_t mark = kPage.find(kDataMark);
  std::string page(kPage.substr(0, mark));
  for (const char letter : data) page += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return page += kPage.substr(mark + kDataMark.size());
}

}  // namespace

Report report_of(const Findings& findings, const std::filesystem::path& images) {
  Report report{.scores = findings.scores, .table = findings.scores.table + table_of(findings)};
  JsonWriter data;
  write_drawings(data.begin_object(), findings);
  if (!images.empty() && findings.losses) {
    write_gallery(data.key("gallery"), findings, images, report.scores.warnings);
  } else if (!images.empty()) {
    report.scores.warnings.push_back(
        str("No images are shown, for {} does not score one image's boxes one by one.",
            findings.scores.protocol));
  }
  JsonWriter json;
  for (JsonWriter* out : {&json, &data.key("report")}) {
    write_score_members(out->begin_object(), report.scores);
    write_members(*out, findings);
    out->end_object();
  }
  report.json = json.take();
  report.html = page_with(data.end_object().take());
  return report;
}

Report with_findings(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                     const std::variant<std::filesystem::path, Detections>& results,
                     const Settings& settings, const ReportOptions& options,
                     const std::function<Report(const Findings&)>& use) {
  constexpr int kMostImages = 1000;
  if (options.worst < 0 || options.worst > kMostImages)
    fail("`worst` is {}; give from 0 to {}", options.worst, kMostImages);
  if (std::error_code ignored; !options.images.empty() && !is_directory(options.images, ignored)) {
    fail("{}: there is no such folder; give `images` the folder that holds the images",
         printable(options.images.native()));
  }
  const Evaluator evaluator = std::visit(
      [&](const auto& truth) { return Evaluator(truth, settings, options.threads); }, ground_truth);
  Evaluation& scored = Evaluation::of(evaluator);
  const auto* const path = std::get_if<std::filesystem::path>(&results);
  if (path != nullptr && scored.map_protocol() != nullptr)
    return use(Findings(scored, *path, options.worst));
  Table found = path != nullptr
                    ? scored.protocol().read_detections(*path, scored.truth(), scored.threads())
                    : Table::of(std::get<Detections>(results));
  return use(Findings(scored, std::move(found), options.worst));
}

}  // namespace boresight::detail

namespace boresight {

Report report(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
              const std::variant<std::filesystem::path, Detections>& results,
              const Settings& settings, const ReportOptions& options) {
  return detail::with_findings(
      ground_truth, results, settings, options,
      [&](const detail::Findings& findings) { return report_of(findings, options.images); });
}

}  // namespace boresight

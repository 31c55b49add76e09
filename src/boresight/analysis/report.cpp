#include "boresight/analysis/report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boresight/analysis/gallery.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::string_view kDataMark = "/* data */";

std::string class_name(const Findings& findings, size_t category) {
  return findings.recipe.class_agnostic ? "object"
                                        : findings.truth.catalog.categories[category].name;
}

void write_counts(JsonWriter& json, const WorkingPoint& point) {
  json.key("true_positives").value(point.hits).key("false_positives").value(point.false_alarms);
  json.key("false_negatives").value(point.misses());
}

void write_point(JsonWriter& json, const WorkingPoint& point) {
  json.key("threshold").value(point.threshold).key("f1").value(point.f1());
  json.key("precision").value(point.precision()).key("recall").value(point.recall());
  write_counts(json, point);
}

void write_by_fault(JsonWriter& json, const auto& values) {
  json.begin_object();
  for (size_t fault = 0; fault < kNoFault; ++fault)
    json.key(kFaultNames[fault]).value(values[fault]);
  json.end_object();
}

// Calls `write(category)` under the name of each class that has objects.
void write_by_class(JsonWriter& json, const Findings& findings, const auto& write) {
  json.begin_object();
  for (size_t i = 0; i < findings.classes.size() && !findings.recipe.class_agnostic; ++i) {
    if (findings.classes[i].best.objects == 0) continue;
    json.key(class_name(findings, i));
    write(i);
  }
  json.end_object();
}

void write_confusion(JsonWriter& json, const std::string& truth, const std::string& found,
                     uint64_t count, double of) {
  json.begin_object().key("truth").value(truth).key("predicted").value(found);
  json.key("count").value(count).key("share").value(static_cast<double>(count) / of).end_object();
}

// The largest cells off the diagonal of a matrix of pixels, whose classes are named by number.
void write_pixel_confusions(JsonWriter& json, const Array& matrix) {
  const std::span<const double> pixels = matrix.values;
  if (pixels.empty()) return;
  const size_t classes = matrix.shape[0];
  std::vector<size_t> cells;
  for (size_t cell = 0; cell < pixels.size(); ++cell) {
    if (pixels[cell] > 0 && cell / classes != cell % classes) cells.push_back(cell);
  }
  std::ranges::stable_sort(cells, [&](size_t a, size_t b) { return pixels[a] > pixels[b]; });
  cells.resize(std::min(cells.size(), kConfusionsKept));
  for (const size_t cell : cells) {
    const std::span<const double> row = pixels.subspan(cell / classes * classes, classes);
    write_confusion(json, std::to_string(cell / classes), std::to_string(cell % classes),
                    static_cast<uint64_t>(pixels[cell]), std::reduce(row.begin(), row.end()));
  }
}

std::string json_of(const Findings& findings, const Scores& scores) {
  std::string members = scores.to_json();
  members.pop_back();  // The object stays open.
  JsonWriter json;
  json.raw(members).key("explained");
  if (findings.best) {
    json.value(findings.recipe.views.front().name).key("best_f1").begin_object();
    write_point(json, *findings.best);
    write_by_class(json.key("per_class"), findings, [&](size_t category) {
      write_point(json.begin_object(), findings.classes[category].best);
      json.end_object();
    });
    json.end_object();
  } else {
    json.raw("null").key("best_f1").raw("null");
  }
  if (const std::optional<Losses>& losses = findings.losses; losses && losses->base) {
    write_by_fault(json.key("errors"), losses->lost);
    write_by_fault(json.key("error_counts"), losses->counts);
    write_by_class(json.key("errors_per_class"), findings,
                   [&](size_t category) { write_by_fault(json, losses->classes[category]); });
  } else {
    for (const char* key : {"errors", "error_counts", "errors_per_class"})
      json.key(key).raw("null");
  }
  json.key("confusions").begin_array();
  for (const auto& [truth, found, objects] : findings.confusions) {
    write_confusion(json, class_name(findings, truth), class_name(findings, found), objects,
                    static_cast<double>(findings.classes[truth].best.objects));
  }
  write_pixel_confusions(json, scores.confusion);
  json.end_array().key("worst_images").begin_array();
  for (const LoneScore& image : findings.lowest) {
    json.begin_object().key("id").value(image.id).key("file_name").value(image.file_name);
    json.key(scores.metrics.front().name).value(image.value).end_object();
  }
  for (const WorstImage& image : findings.worst) {
    json.begin_object().key("id").value(image.id).key("file_name").value(image.info.file_name);
    write_counts(json, image.counts);
    json.end_object();
  }
  return json.end_array().end_object().take();
}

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
  report.json = json_of(findings, report.scores);
  report.html = page_with(data.key("report").raw(report.json).end_object().take());
  return report;
}

}  // namespace boresight::detail

namespace boresight {

Report report(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
              const std::variant<std::filesystem::path, Detections>& results,
              const Settings& settings, const ReportOptions& options) {
  using namespace detail;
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
    return report_of(Findings(scored, *path, options.worst), options.images);
  Table found = path != nullptr
                    ? scored.protocol().read_detections(*path, scored.truth(), scored.threads())
                    : Table::of(std::get<Detections>(results));
  return report_of(Findings(scored, std::move(found), options.worst), options.images);
}

}  // namespace boresight

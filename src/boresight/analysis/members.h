// The members of the objects that `--json` prints and Python returns, beside the scores' own.
// `json` is a JsonWriter, or anything with its methods, inside an open object.
#pragma once

#include <algorithm>
#include <numeric>

#include "boresight/analysis/compare.h"
#include "boresight/analysis/findings.h"
#include "boresight/analysis/match_rows.h"

namespace boresight::detail {

inline constexpr std::optional<double> kNull;

inline const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"unclear", "better", "worse", "same"};
  return kNames[static_cast<int>(verdict)];
}

void write_interval(auto& json, const std::optional<Interval>& interval) {
  if (interval) {
    json.begin_array().value(interval->low).value(interval->high).end_array();
  } else {
    json.value(kNull);
  }
}

void write_bootstrap(auto& json, const auto& result) {
  json.key("bootstrap").begin_object();
  json.key("unit").value(result.unit).key("units").value(result.units);
  json.key("resamples").value(result.options.resamples);
  json.key("confidence").value(result.options.confidence);
  json.key("seed").value(result.options.seed).end_object();
}

void write_members(auto& json, const Intervals& result) {
  json.key("interval").begin_object();
  for (size_t i = 0; i < result.interval.size(); ++i)
    write_interval(json.key(result.scores.metrics[i].name), result.interval[i]);
  write_bootstrap(json.end_object(), result);
}

void write_changes(auto& json, std::span<const Change> metrics) {
  const auto by_metric = [&](const char* key, const auto& write) {
    json.key(key).begin_object();
    for (const Change& change : metrics) {
      json.key(change.name);
      write(change);
    }
    json.end_object();
  };
  by_metric("a", [&](const Change& change) { json.value(change.a); });
  by_metric("b", [&](const Change& change) { json.value(change.b); });
  by_metric("difference", [&](const Change& change) { json.value(change.difference()); });
  by_metric("interval", [&](const Change& change) { write_interval(json, change.interval); });
  by_metric("verdicts", [&](const Change& change) { json.value(name_of(change.verdict)); });
}

void write_members(auto& json, const Comparison& result) {
  const auto begin_row = [&](const Change& change) {
    json.begin_object().key("id").value(change.id).key("a").value(change.a);
    json.key("b").value(change.b).key("difference").value(change.difference());
  };
  json.key("protocol").value(result.protocol);
  json.key("verdict")
      .value(name_of(result.metrics.front().verdict))
      .key("summary")
      .value(result.summary());
  write_changes(json, result.metrics);
  json.key("class_measure").value(result.class_measure).key("classes").begin_array();
  for (const Change& change : result.classes) {
    begin_row(change);
    json.key("name").value(change.name).key("verdict").value(name_of(change.verdict));
    write_interval(json.key("interval"), change.interval);
    json.end_object();
  }
  json.end_array().key("image_measure").value(result.image_measure).key("images").begin_array();
  for (const Change& change : result.images) {
    begin_row(change);
    json.end_object();
  }
  write_bootstrap(json.end_array(), result);
  json.key("warnings").array(result.warnings);
}

inline std::string class_name(const Findings& findings, size_t category) {
  return findings.recipe.class_agnostic ? "object"
                                        : findings.truth.catalog.categories[category].name;
}

void write_counts(auto& json, const WorkingPoint& point) {
  json.key("true_positives").value(point.hits).key("false_positives").value(point.false_alarms);
  json.key("false_negatives").value(point.misses());
}

void write_point(auto& json, const WorkingPoint& point) {
  json.key("threshold").value(point.threshold).key("f1").value(point.f1());
  json.key("precision").value(point.precision()).key("recall").value(point.recall());
  write_counts(json, point);
}

void write_by_fault(auto& json, const auto& values) {
  json.begin_object();
  for (size_t fault = 0; fault < kNoFault; ++fault)
    json.key(kFaultNames[fault]).value(values[fault]);
  json.end_object();
}

// Calls `write(category)` under the name of each class that has objects.
void write_by_class(auto& json, const Findings& findings, const auto& write) {
  json.begin_object();
  for (size_t i = 0; i < findings.classes.size() && !findings.recipe.class_agnostic; ++i) {
    if (findings.classes[i].best.objects == 0) continue;
    json.key(class_name(findings, i));
    write(i);
  }
  json.end_object();
}

void write_confusion(auto& json, const std::string& truth, const std::string& found, uint64_t count,
                     double of) {
  json.begin_object().key("truth").value(truth).key("predicted").value(found);
  json.key("count").value(count).key("share").value(static_cast<double>(count) / of).end_object();
}

// The largest cells off the diagonal of a matrix of pixels, whose classes are named by number.
void write_pixel_confusions(auto& json, const Array& matrix) {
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

/// What a report adds to the findings.scores.
void write_members(auto& json, const Findings& findings) {
  json.key("explained");
  if (findings.best) {
    json.value(findings.recipe.views.front().name).key("best_f1").begin_object();
    write_point(json, *findings.best);
    write_by_class(json.key("per_class"), findings, [&](size_t category) {
      write_point(json.begin_object(), findings.classes[category].best);
      json.end_object();
    });
    json.end_object();
  } else {
    json.value(kNull).key("best_f1").value(kNull);
  }
  if (const std::optional<Losses>& losses = findings.losses; losses && losses->base) {
    write_by_fault(json.key("errors"), losses->lost);
    write_by_fault(json.key("error_counts"), losses->counts);
    write_by_class(json.key("errors_per_class"), findings,
                   [&](size_t category) { write_by_fault(json, losses->classes[category]); });
  } else {
    for (const char* key : {"errors", "error_counts", "errors_per_class"})
      json.key(key).value(kNull);
  }
  write_calibration(json.key("calibration"), findings.calibration);
  json.key("confusions").begin_array();
  for (const auto& [truth, found, objects] : findings.confusions) {
    write_confusion(json, class_name(findings, truth), class_name(findings, found), objects,
                    static_cast<double>(findings.classes[truth].best.objects));
  }
  write_pixel_confusions(json, findings.scores.confusion);
  json.end_array().key("worst_images").begin_array();
  for (const LoneScore& image : findings.lowest) {
    json.begin_object().key("id").value(image.id).key("file_name").value(image.file_name);
    json.key(findings.scores.metrics.front().name).value(image.value).end_object();
  }
  for (const WorstImage& image : findings.worst) {
    json.begin_object().key("id").value(image.id).key("file_name").value(image.info.file_name);
    write_counts(json, image.counts);
    json.end_object();
  }
  json.end_array();
}

}  // namespace boresight::detail

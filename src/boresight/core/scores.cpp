#include "boresight/core/scores.h"

#include <atomic>

#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"

namespace boresight {
namespace {

std::atomic<bool> deferring_curves = false;

}  // namespace

void defer_curves(bool wanted) { deferring_curves = wanted; }
bool detail::curves_are_deferred() { return deferring_curves; }

const Metric& Scores::metric(std::string_view name) const {
  std::string names;
  for (const Metric& metric : metrics) {
    if (metric.name == name) return metric;
    names += (names.empty() ? "" : ", ") + metric.name;
  }
  detail::fail("there is no metric {}; {} gives {}", detail::quote(name), protocol, names);
}

void detail::write_score_members(JsonWriter& json, const Scores& scores) {
  const auto write = [&](const std::vector<Metric>& list) {
    json.begin_object();
    for (const Metric& metric : list) json.key(metric.name).value(metric.value);
    json.end_object();
  };
  json.key("protocol").value(scores.protocol).key("metrics");
  write(scores.metrics);
  if (!scores.stats.empty()) json.key("stats").array(scores.stats);
  const auto write_rows = [&](const char* key, const std::vector<ClassScores>& rows) {
    json.key(key).begin_object();
    for (const ClassScores& row : rows) {
      json.key(row.name);
      write(row.metrics);
    }
    json.end_object();
  };
  write_rows("per_class", scores.per_class);
  if (!scores.per_video.empty()) write_rows("per_video", scores.per_video);
  json.key("warnings").array(scores.warnings);
  if (!scores.notes.empty()) json.key("notes").array(scores.notes);
  if (scores.confusion.shape.empty()) return;
  const size_t classes = scores.confusion.shape[0];
  json.key("confusion").begin_array();
  for (size_t row = 0; row < classes; ++row) {
    const std::span<const double> pixels = scores.confusion.values.subspan(row * classes, classes);
    json.array(std::vector<int64_t>(pixels.begin(), pixels.end()));
  }
  json.end_array();
}

std::string Scores::to_json() const {
  detail::JsonWriter json;
  write_score_members(json.begin_object(), *this);
  return json.end_object().take();
}

}  // namespace boresight

#include "boresight/core/scores.h"

#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight {

const Metric& Scores::metric(std::string_view name) const {
  std::string names;
  for (const Metric& metric : metrics) {
    if (metric.name == name) return metric;
    names += (names.empty() ? "" : ", ") + metric.name;
  }
  detail::fail("there is no metric {}; {} gives {}", detail::quote(name), protocol, names);
}

std::string Scores::to_json() const {
  detail::JsonWriter json;
  const auto write = [&](const std::vector<Metric>& list) {
    json.begin_object();
    for (const Metric& metric : list) json.key(metric.name).value(metric.value);
    json.end_object();
  };
  json.begin_object().key("protocol").value(protocol).key("metrics");
  write(metrics);
  if (!stats.empty()) json.key("stats").array(stats);
  json.key("per_class").begin_object();
  for (const ClassScores& row : per_class) {
    json.key(row.name);
    write(row.metrics);
  }
  json.end_object().key("warnings").array(warnings);
  if (!notes.empty()) json.key("notes").array(notes);
  return json.end_object().take();
}

}  // namespace boresight

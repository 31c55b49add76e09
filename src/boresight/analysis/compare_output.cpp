// Intervals and comparisons, as JSON and as text.
#include <algorithm>
#include <cmath>

#include "boresight/analysis/compare.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr size_t kRowsShown = 8;

const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"unclear", "better", "worse", "same"};
  return kNames[static_cast<int>(verdict)];
}

void write_interval(JsonWriter& json, const std::optional<Interval>& interval) {
  if (interval) {
    json.begin_array().value(interval->low).value(interval->high).end_array();
  } else {
    json.raw("null");
  }
}

void write_bootstrap(JsonWriter& json, const auto& result) {
  json.key("bootstrap").begin_object();
  json.key("unit").value(result.unit).key("units").value(result.units);
  json.key("resamples").value(result.options.resamples);
  json.key("confidence").value(result.options.confidence);
  json.key("seed").value(result.options.seed).end_object();
}

std::string level_of(const BootstrapOptions& options) {
  return str("{:.6g}% interval", 100 * options.confidence);
}

std::string method_of(const auto& result) {
  return str("{} resamples of {}", result.options.resamples, counted(result.units, result.unit));
}

std::string cell_of(std::optional<double> value, bool with_sign = false, int digits = 4) {
  if (!value) return "-";
  return with_sign ? str("{:+.{}f}", *value, digits) : str("{:.{}f}", *value, digits);
}

std::string cell_of(const std::optional<Interval>& interval, bool with_sign) {
  if (!interval) return "-";
  return cell_of(interval->low, with_sign) + " to " + cell_of(interval->high, with_sign);
}

// The first rows of `changes`. Without a `level` there are no intervals.
std::string change_table(const std::string& heading, std::span<const Change> changes, size_t rows,
                         const std::string& level, int digits = 4) {
  changes = changes.first(std::min(rows, changes.size()));
  size_t width = std::max<size_t>(heading.size(), 20);
  for (const Change& change : changes)
    width = std::max(width, std::min<size_t>(printable(change.name).size(), 48));
  std::string table = str(" {:<{}} {:>9} {:>9} {:>9}", heading, width, "A", "B", "B - A");
  if (!level.empty()) table += str(" {:>20}", level);
  for (const Change& change : changes) {
    table += str("\n {:<{}} {:>9} {:>9} {:>9}", printable(change.name), width,
                 cell_of(change.a, false, digits), cell_of(change.b, false, digits),
                 cell_of(change.difference(), true, digits));
    if (!level.empty()) table += str(" {:>20}", cell_of(change.interval, true));
    if (change.verdict == Verdict::kBetter || change.verdict == Verdict::kWorse)
      table += str("  {}", name_of(change.verdict));
  }
  return table + "\n\n";
}

}  // namespace
}  // namespace boresight::detail

namespace boresight {

std::string Intervals::to_json() const {
  std::string members = scores.to_json();
  members.pop_back();  // The object stays open.
  detail::JsonWriter json;
  json.raw(members).key("interval").begin_object();
  for (size_t i = 0; i < interval.size(); ++i)
    detail::write_interval(json.key(scores.metrics[i].name), interval[i]);
  detail::write_bootstrap(json.end_object(), *this);
  return json.end_object().take();
}

std::string Intervals::table() const {
  using namespace detail;
  std::string text =
      str(" {:<12} {:>9} {:>20}  ({})\n", "metric", "value", level_of(options), method_of(*this));
  for (size_t i = 0; i < interval.size(); ++i) {
    text += str(" {:<12} {:>9} {:>20}\n", printable(scores.metrics[i].name),
                cell_of(scores.metrics[i].value), cell_of(interval[i], false));
  }
  return text;
}

std::string Comparison::summary() const {
  using namespace detail;
  const Change& headline = metrics.front();
  if (!headline.interval) return str("No verdict: {} is undefined.", headline.name);
  if (headline.verdict == Verdict::kSame)
    return str("No change: A and B have the same {} in {}.", headline.name, method_of(*this));
  const char* const finding = headline.verdict == Verdict::kBetter  ? "B is better than A"
                              : headline.verdict == Verdict::kWorse ? "B is worse than A"
                                                                    : "The change may be noise";
  return str("{}: {} moves by {} ({} {}, from {}).", finding, headline.name,
             cell_of(headline.difference(), true), level_of(options),
             cell_of(headline.interval, true), method_of(*this));
}

std::string Comparison::to_json() const {
  using namespace detail;
  JsonWriter json;
  const auto by_metric = [&](const char* key, const auto& write) {
    json.key(key).begin_object();
    for (const Change& change : metrics) {
      json.key(change.name);
      write(change);
    }
    json.end_object();
  };
  const auto begin_row = [&](const Change& change) {
    json.begin_object().key("id").value(change.id).key("a").value(change.a);
    json.key("b").value(change.b).key("difference").value(change.difference());
  };
  json.begin_object().key("protocol").value(protocol);
  json.key("verdict").value(name_of(metrics.front().verdict)).key("summary").value(summary());
  by_metric("a", [&](const Change& change) { json.value(change.a); });
  by_metric("b", [&](const Change& change) { json.value(change.b); });
  by_metric("difference", [&](const Change& change) { json.value(change.difference()); });
  by_metric("interval", [&](const Change& change) { write_interval(json, change.interval); });
  by_metric("verdicts", [&](const Change& change) { json.value(name_of(change.verdict)); });
  json.key("class_measure").value(class_measure).key("classes").begin_array();
  for (const Change& change : classes) {
    begin_row(change);
    json.key("name").value(change.name).key("verdict").value(name_of(change.verdict));
    write_interval(json.key("interval"), change.interval);
    json.end_object();
  }
  json.end_array().key("image_measure").value(image_measure).key("images").begin_array();
  for (const Change& change : images) {
    begin_row(change);
    json.end_object();
  }
  write_bootstrap(json.end_array(), *this);
  return json.key("warnings").array(warnings).end_object().take();
}

std::string Comparison::table() const {
  using namespace detail;
  std::string text = change_table("metric", metrics, metrics.size(), level_of(options));
  if (!classes.empty())
    text += change_table(class_measure + " by class", classes, kRowsShown, level_of(options));
  if (!images.empty()) {
    text += change_table(image_measure + " by " + unit, images, kRowsShown, {},
                         image_measure == metrics.front().name ? 4 : 1);
  }
  return text + summary() + '\n';
}

}  // namespace boresight

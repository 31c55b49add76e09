// Intervals, comparisons and slices, as JSON and as text.
#include <algorithm>
#include <cmath>

#include "boresight/analysis/slice_members.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr size_t kRowsShown = 8;
constexpr size_t kMetricsShown = 6;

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
  detail::JsonWriter json;
  detail::write_score_members(json.begin_object(), scores);
  detail::write_members(json, *this);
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
  detail::JsonWriter json;
  detail::write_members(json.begin_object(), *this);
  return json.end_object().take();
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

std::string Slices::to_json() const {
  detail::JsonWriter json;
  detail::write_slices(json, *this);
  return json.take();
}

std::string Slices::table() const {
  using namespace detail;
  if (slices.empty()) return {};
  const Slice& first = slices.front();
  if (!first.changes.empty()) {
    std::vector<Change> headlines;
    for (const Slice& slice : slices) {
      headlines.push_back(slice.changes.front());
      headlines.back().name = str("{} ({})", slice.value, counted(slice.images.size(), "image"));
    }
    const std::string text = change_table(first.metrics.front().name + " by " + printable(key),
                                          headlines, headlines.size(), "interval");
    return text.substr(0, text.size() - 1);
  }
  size_t width = printable(key).size();
  for (const Slice& slice : slices)
    width = std::max(width, std::min<size_t>(printable(slice.value).size(), 40));
  const size_t shown = std::min(first.metrics.size(), kMetricsShown);
  std::string text = str(" {:<{}} {:>7}", printable(key), width, "images");
  for (size_t i = 0; i < shown; ++i) {
    text += str(" {:>9}", printable(first.metrics[i].name));
    if (i == 0 && !first.interval.empty()) text += str(" {:>18}", "interval");
  }
  for (const Slice& slice : slices) {
    text += str("\n {:<{}} {:>7}", printable(slice.value), width, slice.images.size());
    for (size_t i = 0; i < shown; ++i) {
      text += str(" {:>{}}", cell_of(slice.metrics.at(i).value),
                  std::max<size_t>(first.metrics[i].name.size(), 9));
      if (i == 0 && !slice.interval.empty())
        text += str(" {:>18}", cell_of(slice.interval[0], false));
    }
  }
  return text + '\n';
}

}  // namespace boresight

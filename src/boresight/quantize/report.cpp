#include "boresight/quantize/report.h"

#include <algorithm>

#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

std::string figures_row(std::string_view name, const std::string& before, const std::string& after,
                        const std::string& change) {
  return str(" {:<12}{:>12}{:>12}{:>12}\n", name, before, after, change);
}

std::string metric_rows(const Scores& before, const Scores& after) {
  const auto cell = [](std::optional<double> value) { return value ? str("{:.4f}", *value) : "-"; };
  std::string rows;
  for (const Metric& metric : before.metrics) {
    if (!rows.empty() && metric.name != "AP50" && metric.name != "APs") continue;
    const std::optional<double> now = after[metric.name];
    rows += figures_row(metric.name, cell(metric.value), cell(now),
                        now && metric.value ? str("{:+.4f}", *now - *metric.value) : "-");
  }
  return rows;
}

// The JSON has them all.
std::string some_of(std::vector<std::string> names) {
  constexpr size_t kMostListed = 12;
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("...");
  }
  return printable(joined(names));
}

}  // namespace

size_t QuantizeReport::scored() const {
  return std::ranges::count_if(candidates, [](const auto& c) { return c.drop.has_value(); });
}

std::string QuantizeReport::table() const {
  std::string text = figures_row("", "float", "int8", "change");
  if (before.scores) text += metric_rows(*before.scores, *after.scores);
  text += figures_row("bytes", str("{}", before.bytes), str("{}", after.bytes),
                      str("{:.0f}%", 100.0 * after.bytes / before.bytes));
  text +=
      figures_row("latency, ms", str("{:.2f}", before.latency_ms), str("{:.2f}", after.latency_ms),
                  str("{:.2f}x", before.latency_ms / after.latency_ms));

  text += str("\nCalibrated by {} on {}. Disagreement with float: {:.4f}, after {}.\n", method,
              counted(calibration_images, "image"), *candidates[chosen].disagreement,
              counted(trials, "trial"));
  const auto list = [&](std::string_view title, const std::vector<std::string>& names) {
    text += str("{}, {} of {}: {}\n", title, names.size(), counted(layers, "layer"),
                names.empty() ? "none" : some_of(names));
  };
  list("Left in float", float_layers);
  if (!weight_only_layers.empty()) list("Computed in float from 8-bit weights", weight_only_layers);
  text += str("Scored {} of {}.\n", scored(), counted(candidates.size(), "candidate"));
  text += str("Ran in {} with {}, on {} ({}).\n", runtime, counted(threads, "thread"),
              printable(cpu.name), joined(cpu.features, " "));
  if (passed) text += str("Wrote {}\n", printable(out.string()));
  return text;
}

std::string QuantizeReport::to_json() const {
  JsonWriter json;
  write(json);
  return json.take();
}

std::string QuantizeReport::failure() const {
  return str("{} falls by {:.4f} at best, over {}, and may fall by {}; {} was not written",
             before.scores->metrics[0].name, *candidates[chosen].drop,
             counted(scored(), "candidate"), max_drop, printable(out.string()));
}

}  // namespace boresight::detail

#include "boresight/cli/scoring.h"

#include <algorithm>

#include "boresight/analysis/members.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

// Protocols may share a setting. The first to declare it describes it.
std::vector<SettingSpec> all_settings() {
  std::vector<SettingSpec> specs;
  std::vector<const ProtocolSpec*> order = {&choose_protocol({})};
  for (const ProtocolSpec& protocol : all_protocols()) order.push_back(&protocol);
  for (const ProtocolSpec* protocol : order) {
    for (const SettingSpec& spec : protocol->settings) {
      if (std::none_of(specs.begin(), specs.end(),
                       [&](const SettingSpec& s) { return s.name == spec.name; }))
        specs.push_back(spec);
    }
  }
  return specs;
}

std::string value_name_of(const SettingSpec& spec) {
  constexpr const char* kNames[] = {"", "NUMBER", "NAME", "FILE", "N,N,...", "ID,ID,...", "RANGES"};
  if (spec.name == "split") return "NAME";  // It is of the kind that only the readers see.
  if (spec.name.ends_with("_dir")) return "DIR";
  return spec.choices.empty() ? kNames[spec.kind] : joined(spec.choices, "|");
}

std::string per_class_table(const Scores& scores) {
  if (scores.per_class.empty()) return {};
  size_t width = 5;
  for (const ClassScores& row : scores.per_class)
    width = std::max(width, std::min<size_t>(printable(row.name).size(), 40));
  std::string table = str("\n {:<{}}", "class", width);
  for (const Metric& metric : scores.per_class[0].metrics) table += str(" {:>8}", metric.name);
  for (const ClassScores& row : scores.per_class) {
    table += str("\n {:<{}}", printable(row.name), width);
    for (const Metric& metric : row.metrics)
      table += str(" {:>8}", metric.value ? str("{:.3f}", *metric.value) : "-");
  }
  return table + '\n';
}

std::vector<std::string> missed_gates(const Invocation& call, const Scores& scores) {
  std::vector<std::string> missed;
  for (const std::string& gates : call.all("--fail-under")) {
    for (const std::string& gate : split(gates, ',')) {
      const size_t equals = gate.rfind('=');
      const Metric& metric = equals == std::string::npos ? scores.metrics.front()
                                                         : scores.metric(gate.substr(0, equals));
      const double bar = parse_number(gate.substr(equals + 1), "--fail-under");
      if (metric.value && (metric.higher_is_better ? *metric.value >= bar : *metric.value <= bar))
        continue;
      missed.push_back(str("{} is {}, and must be at {} {}", metric.name,
                           metric.value ? str("{}", *metric.value) : "undefined",
                           metric.higher_is_better ? "least" : "most", bar));
    }
  }
  return missed;
}

}  // namespace

std::vector<Parameter> with_flags_for(std::span<const SettingSpec> specs,
                                      std::vector<Parameter> parameters) {
  for (const SettingSpec& spec : specs) {
    parameters.push_back({flag_of(spec.name),
                          spec.kind == SettingSpec::kFlag ? Parameter::kFlag : Parameter::kOptional,
                          spec.help, value_name_of(spec)});
  }
  return parameters;
}

Settings settings_from(const Invocation& call, std::span<const SettingSpec> specs) {
  Settings settings;
  for (const SettingSpec& spec : specs) {
    const std::string flag = flag_of(spec.name);
    if (call.has(flag))
      settings.emplace(spec.name,
                       spec.kind == SettingSpec::kFlag ? Setting(true) : Setting(call.text(flag)));
  }
  return settings;
}

std::vector<Parameter> with_setting_flags(std::vector<Parameter> parameters) {
  return with_group(std::move(parameters), kProtocolGroup, with_flags_for(all_settings(), {}));
}

Settings settings_from(const Invocation& call) { return settings_from(call, all_settings()); }

std::vector<Parameter> with_output_flags(std::vector<Parameter> parameters) {
  parameters.push_back({"--per-class", Parameter::kFlag, "Also print each class's scores"});
  parameters.push_back({"--fail-under", Parameter::kRepeated,
                        "Exit with 1 if a metric is worse than this, as in AP=0.3", "NAME=VALUE"});
  return parameters;
}

std::vector<Parameter> with_bootstrap_flags(std::vector<Parameter> parameters) {
  return with_group(
      std::move(parameters), "INTERVALS",
      {{"--resamples", Parameter::kOptional, "Draws for each interval (default: 1000)", "N"},
       {"--confidence", Parameter::kOptional, "The intervals' level (default: 0.95)", "NUMBER"},
       {"--seed", Parameter::kOptional, "Other draws (default: 0)", "N"}});
}

std::vector<Parameter> with_interval_flags(std::vector<Parameter> parameters) {
  return with_bootstrap_flags(
      with_group(std::move(parameters), "INTERVALS",
                 {{"--interval", Parameter::kFlag, "Also print each metric's interval"}}));
}

BootstrapOptions bootstrap_from(const Invocation& call) {
  const BootstrapOptions usual;
  return {static_cast<int>(call.integer("--resamples", usual.resamples, 1, kMaxResamples)),
          call.number("--confidence", usual.confidence),
          static_cast<uint64_t>(call.integer("--seed", 0, 0, INT64_MAX))};
}

std::vector<Parameter> with_slice_flags(std::vector<Parameter> parameters) {
  return with_group(
      std::move(parameters), "SLICES",
      {{"--by", Parameter::kOptional, "Also score by a field of the images, or by folder", "KEY"},
       {"--attributes", Parameter::kOptional, "A CSV or JSON file that has that column", "FILE"}});
}

std::optional<SliceBy> slice_by_from(const Invocation& call) {
  if (call.has("--by")) return SliceBy{call.text("--by"), call.text("--attributes")};
  if (call.has("--attributes")) fail("--attributes is for slices; add --by and one of its columns");
  return std::nullopt;
}

void print_notes(const Invocation& call, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) call.err << "note: " << note << '\n';
}

void print_warnings(const Invocation& call, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) call.err << "warning: " << warning << '\n';
}

int print_scores(const Invocation& call, const Scores& scores) {
  return print_scores(call, scores, call.json ? scores.to_json() : "", scores.table);
}

int print_scores(const Invocation& call, const Evaluator& evaluator, Missing missing) {
  const bool resamples = call.has("--interval");
  for (const Parameter& flag : with_bootstrap_flags({})) {
    if (call.has(flag.names) && !resamples) fail("{} is for intervals; add --interval", flag.names);
  }
  BootstrapOptions options = bootstrap_from(call);
  options.missing = missing;
  std::optional<Slices> parts;
  if (const std::optional<SliceBy> by = slice_by_from(call))
    parts = resamples ? slices(evaluator, *by, options) : slices(evaluator, *by, missing);
  Intervals result =
      resamples ? intervals(evaluator, options) : Intervals{evaluator.compute(missing)};
  std::string table = result.scores.table;
  if (resamples) table += '\n' + result.table();
  if (parts) {
    table += '\n' + parts->table();
    std::ranges::copy(parts->warnings, std::back_inserter(result.scores.warnings));
  }
  JsonWriter json;
  write_score_members(json.begin_object(), result.scores);
  if (resamples) write_members(json, result);
  if (parts) json.key("slices").raw(parts->to_json());
  return print_scores(call, result.scores, json.end_object().take(), table);
}

int print_scores(const Invocation& call, const Scores& scores, const std::string& json,
                 const std::string& table) {
  const std::vector<std::string> missed = missed_gates(call, scores);
  print_notes(call, scores.notes);
  print_warnings(call, scores.warnings);
  if (call.json) {
    call.out << json << '\n';
  } else {
    call.out << table << (call.has("--per-class") ? per_class_table(scores) : "");
  }
  for (const std::string& gate : missed) call.err << "failed: " << gate << '\n';
  return missed.empty() ? kExitDone : kExitGateMissed;
}

}  // namespace boresight::detail

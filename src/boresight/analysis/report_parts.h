// A report's parts, and the members that they add to its JSON.
#pragma once

#include "boresight/analysis/page_rows.h"
#include "boresight/analysis/slice_members.h"

namespace boresight::detail {

/// A second model, B, against the report's own, A.
struct Against {
  const Findings& findings;
  Comparison comparison;
  std::optional<Slices> slices;
};

struct ReportParts {
  const Findings& findings;
  const Settings& settings;
  std::optional<PageRows> rows;  ///< Empty where the protocol has no single mistakes to show.
  std::optional<Slices> slices;
  std::optional<Against> against;
};

/// What a report adds to the scores.
void write_members(auto& json, const ReportParts& parts) {
  write_members(json, parts.findings);
  if (parts.slices) write_slices(json.key("slices"), *parts.slices);
  if (!parts.against) return;
  write_members(json.key("against").begin_object(), parts.against->comparison);
  if (parts.against->slices) write_slices(json.key("slices"), *parts.against->slices);
  if (parts.rows && parts.rows->changes) {
    json.key("thresholds").begin_object().key("a").value(parts.findings.best->threshold);
    json.key("b").value(parts.against->findings.best->threshold).end_object();
    json.key("changes").begin_object();
    for (size_t kind = 0; kind < kChangeNames.size(); ++kind) {
      json.key(kChangeNames[kind])
          .value(std::ranges::count(*parts.rows->changes, kind, &RowChange::kind));
    }
    json.end_object();
  }
  json.end_object();
}

[[nodiscard]] Report report_of(const ReportParts& parts, const ReportOptions& options);

/// Checks and scores the arguments of `report`. The parts live only while `use` runs.
[[nodiscard]] Report with_report_parts(
    const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
    const std::variant<std::filesystem::path, Detections>& results, const Settings& settings,
    const ReportOptions& options, const std::function<Report(const ReportParts&)>& use);

}  // namespace boresight::detail

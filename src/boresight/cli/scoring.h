// What the commands that score have in common: their flags and their output.
#pragma once

#include "boresight/analysis/slices.h"
#include "boresight/cli/command.h"
#include "boresight/core/scores.h"
#include "boresight/core/setting_spec.h"

namespace boresight::detail {

/// `parameters`, then a flag for each of `specs`.
[[nodiscard]] std::vector<Parameter> with_flags_for(std::span<const SettingSpec> specs,
                                                    std::vector<Parameter> parameters);
[[nodiscard]] Settings settings_from(const Invocation& call, std::span<const SettingSpec> specs);

/// The group of the flags below, until describe_protocol arranges them.
inline constexpr const char* kProtocolGroup = "PROTOCOL";

/// `parameters`, then a flag for each setting of any protocol.
[[nodiscard]] std::vector<Parameter> with_setting_flags(std::vector<Parameter> parameters);
[[nodiscard]] Settings settings_from(const Invocation& call);

/// `parameters`, then --per-class and --fail-under.
[[nodiscard]] std::vector<Parameter> with_output_flags(std::vector<Parameter> parameters);

/// `parameters`, then --resamples, --confidence and --seed.
[[nodiscard]] std::vector<Parameter> with_bootstrap_flags(std::vector<Parameter> parameters);
/// `parameters`, then --interval and those.
[[nodiscard]] std::vector<Parameter> with_interval_flags(std::vector<Parameter> parameters);
[[nodiscard]] BootstrapOptions bootstrap_from(const Invocation& call);

/// `parameters`, then --by and --attributes.
[[nodiscard]] std::vector<Parameter> with_slice_flags(std::vector<Parameter> parameters);
/// Empty without --by.
[[nodiscard]] std::optional<SliceBy> slice_by_from(const Invocation& call);

void print_notes(const Invocation& call, const std::vector<std::string>& notes);
void print_warnings(const Invocation& call, const std::vector<std::string>& warnings);

/// Prints the warnings and the scores, and returns the exit status that --fail-under gives them.
[[nodiscard]] int print_scores(const Invocation& call, const Scores& scores);
/// Likewise, with their intervals under --interval, and their slices under --by.
[[nodiscard]] int print_scores(const Invocation& call, const Evaluator& evaluator, Missing missing);
/// Likewise, with `json` or `table` in place of the scores' own.
[[nodiscard]] int print_scores(const Invocation& call, const Scores& scores,
                               const std::string& json, const std::string& table);

}  // namespace boresight::detail

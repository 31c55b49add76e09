// What the commands that score have in common: their flags and their output.
#pragma once

#include "boresight/cli/command.h"
#include "boresight/core/scores.h"
#include "boresight/metrics/setting_spec.h"

namespace boresight::detail {

/// `parameters`, then a flag for each of `specs`.
[[nodiscard]] std::vector<Parameter> with_flags_for(std::span<const SettingSpec> specs,
                                                    std::vector<Parameter> parameters);
[[nodiscard]] Settings settings_from(const Invocation& call, std::span<const SettingSpec> specs);

/// `parameters`, then a flag for each setting of any protocol.
[[nodiscard]] std::vector<Parameter> with_setting_flags(std::vector<Parameter> parameters);
[[nodiscard]] Settings settings_from(const Invocation& call);

/// `parameters`, then --per-class and --fail-under.
[[nodiscard]] std::vector<Parameter> with_output_flags(std::vector<Parameter> parameters);

void print_warnings(const Invocation& call, const std::vector<std::string>& warnings);

/// Prints the warnings and the scores, and returns the exit status that --fail-under gives them.
[[nodiscard]] int print_scores(const Invocation& call, const Scores& scores);

}  // namespace boresight::detail

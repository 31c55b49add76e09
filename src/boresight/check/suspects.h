// Ranking the labels that a model's detections put in doubt.
#pragma once

#include "boresight/check/evidence.h"
#include "boresight/check/splits.h"

namespace boresight::detail {

/// How to read the results, beside the settings that read the dataset.
[[nodiscard]] std::vector<SettingSpec> result_settings();

/// Every candidate, however unlikely, for fitting the weights.
[[nodiscard]] std::vector<std::pair<Suspect, Evidence>> label_evidence(Table truth,
                                                                       const ResultSource& source);

/// Fills in `result.suspects` for the split that the results are of: the validation split if they
/// fit it, or else the first that they fit. `settings` are checked.
void find_suspects(std::span<const CheckedSplit> splits, const ResultSource& results,
                   const Settings& settings, size_t threads, DatasetCheck& result);

}  // namespace boresight::detail

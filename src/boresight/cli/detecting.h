// What the commands that run a model have in common.
#pragma once

#include "boresight/cli/command.h"
#include "boresight/infer/detector.h"
#include "boresight/labels/labels.h"

namespace boresight::detail {

/// `parameters`, then --preset and the flags that override it.
[[nodiscard]] std::vector<Parameter> with_detector_flags(std::vector<Parameter> parameters);
/// `parameters`, then the flags for tiles, chips, scales and mirroring.
[[nodiscard]] std::vector<Parameter> with_view_flags(std::vector<Parameter> parameters);
/// From both kinds of flag.
[[nodiscard]] Settings detector_settings_from(const Invocation& call);

/// `parameters`, then --split, --names, --category-ids and the flags for scoring shapes.
[[nodiscard]] std::vector<Parameter> with_dataset_flags(std::vector<Parameter> parameters);
/// For PredictOptions::scoring.
[[nodiscard]] Settings scoring_settings_from(const Invocation& call);
/// From --category-ids, with --names. Empty without the ids.
[[nodiscard]] std::vector<Category> categories_from(const Invocation& call);

/// With --provider and --threads. `backend` is "onnxruntime", "mnn" or "torch"; by default the
/// file's suffix decides. Throws Error, naming the package to install, if it is not there.
[[nodiscard]] std::shared_ptr<Backend> open_model(const Invocation& call,
                                                  const std::filesystem::path& model,
                                                  const std::string& backend = {});

}  // namespace boresight::detail

// The work of `update`: matching a batch, so that its shapes can be dropped.
#pragma once

#include "boresight/compat/torchmetrics/batch.h"

namespace boresight::detail::torchmetrics {

/// The chunk of matches (see state.h) of a prepared batch.
[[nodiscard]] std::string match_batch(const Batch& batch, const Options& options);

}  // namespace boresight::detail::torchmetrics

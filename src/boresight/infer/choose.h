// Choosing a model's head and settings: from what the user gave, then from what the model says of
// itself, and last from the names and shapes of what it takes and gives.
#pragma once

#include "boresight/infer/config.h"
#include "boresight/infer/decoder.h"

namespace boresight::detail {

/// It may run the model once, on a blank image. `decoder` may be null.
/// Throws InvalidInput if the head cannot be told, or the preset contradicts the metadata.
[[nodiscard]] DetectorConfig configure(Backend& backend, const Settings& given,
                                       std::shared_ptr<const Decoder> decoder);

}  // namespace boresight::detail

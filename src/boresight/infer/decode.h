// From a network's outputs to scored boxes in the pixels of its input.
#pragma once

#include "boresight/infer/config.h"
#include "boresight/infer/detector.h"

namespace boresight::detail {

struct Decoded {
  std::vector<Detection> candidates;  ///< In the order of their anchors.
  size_t classes = 0;
};

/// Reads item `item` of the outputs for an input of [`batch`, 3, height, width].
/// Throws InvalidInput, with both shapes, if they do not fit the layout, and for NaN.
[[nodiscard]] Decoded decode_outputs(const OutputConfig& config, std::span<const Tensor> outputs,
                                     size_t batch, size_t item, ImageSize input);

}  // namespace boresight::detail

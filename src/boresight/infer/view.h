// A view's pixels as the network's input.
#pragma once

#include "boresight/infer/config.h"

namespace boresight::detail {

/// Writes [3, height, width] floats.
void fill_input(const InputConfig& config, const ImageView& image, const View& view, float* out);

}  // namespace boresight::detail

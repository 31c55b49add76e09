// Shapes, in messages.
#pragma once

#include "boresight/infer/backend.h"

namespace boresight::detail {

/// "[1, 3, ?, ?]".
[[nodiscard]] std::string show_shape(std::span<const int64_t> shape);

/// "scores [1, 4420, 2], boxes [1, 4420, 4]".
[[nodiscard]] std::string show_tensors(std::span<const Tensor> tensors);

}  // namespace boresight::detail

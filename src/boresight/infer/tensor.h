// Converting tensors between types, and showing them in messages.
#pragma once

#include "boresight/infer/backend.h"

namespace boresight::detail {

/// NumPy's name for it, such as "float16".
[[nodiscard]] std::string_view type_name(TensorType type);
/// Throws InvalidInput, listing the names, for any other.
[[nodiscard]] TensorType type_named(std::string_view name);
[[nodiscard]] size_t element_size(TensorType type);

/// The elements, whatever their type.
[[nodiscard]] std::span<const std::byte> bytes_of_tensor(const Tensor& tensor);
/// A tensor of the elements `bytes`, which `owner` keeps alive. They must be aligned for the type.
[[nodiscard]] Tensor tensor_over(TensorInfo info, std::span<const std::byte> bytes,
                                 std::shared_ptr<const void> owner);

[[nodiscard]] std::vector<Tensor> as_floats(std::span<const Tensor> tensors);

/// The place of the image among a model's inputs: the first with four axes, or else 0.
[[nodiscard]] size_t image_input(std::span<const TensorInfo> inputs);

/// "[1, 3, ?, ?]".
[[nodiscard]] std::string show_shape(std::span<const int64_t> shape);

/// "scores [1, 4420, 2], boxes [1, 4420, 4]".
[[nodiscard]] std::string show_tensors(std::span<const Tensor> tensors);

}  // namespace boresight::detail

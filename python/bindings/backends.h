// Backends that are written in Python, and tensors as NumPy arrays.
#pragma once

#include "bindings/support.h"
#include "boresight/infer/backend.h"

namespace boresight::python {

/// From one of ours, or from any object with `run(batch)` and, optionally, `input_shape`,
/// `metadata` and `description`. If it has `declared_inputs`, a list of (name, dtype, shape), `run`
/// gets an array for each. Call it with the GIL. The result takes the GIL whenever it needs it.
[[nodiscard]] std::shared_ptr<Backend> to_backend(nb::handle object);

/// From an array, a sequence of them or a mapping of names to them. The values are copied.
[[nodiscard]] std::vector<Tensor> to_tensors(nb::handle outputs);

/// Shares a tensor's elements, whatever their type.
[[nodiscard]] nb::ndarray<nb::numpy> to_typed_view(const Tensor& tensor);

/// Shares a float32 tensor's values. It is writable only because PyTorch asks for that.
[[nodiscard]] nb::ndarray<nb::numpy, float> to_numpy_view(const Tensor& tensor);

/// `Backend`, as Python sees one that is written in C++.
struct NativeBackend {
  std::shared_ptr<Backend> backend;
};

}  // namespace boresight::python

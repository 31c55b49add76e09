#include "boresight/infer/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "boresight/core/text.h"
#include "boresight/infer/kernels.h"

namespace boresight {
namespace detail {
namespace {

constexpr std::array<std::string_view, 7> kTypeNames = {"float32", "float16", "int64", "int32",
                                                        "int8",    "uint8",   "bool"};

// Calls `action` with a zero of the C++ type that stores an element.
auto with_storage_type(TensorType type, const auto& action) {
  switch (type) {
    case TensorType::kFloat32:
      return action(float{});
    case TensorType::kFloat16:
      return action(uint16_t{});
    case TensorType::kInt64:
      return action(int64_t{});
    case TensorType::kInt32:
      return action(int32_t{});
    case TensorType::kInt8:
      return action(int8_t{});
    default:
      return action(uint8_t{});
  }
}

template <typename T>
std::span<const T> elements_of(const Tensor& tensor) {
  const std::span<const std::byte> bytes = bytes_of_tensor(tensor);
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

// `fill(from, to)` converts all of the elements.
template <typename From, typename To>
Tensor converted_tensor(const Tensor& tensor, TensorType type, const auto& fill) {
  const std::span<const From> from = elements_of<From>(tensor);
  const auto to = std::make_shared<std::vector<To>>(from.size());
  fill(from, to->data());
  return tensor_over({tensor.name, type, tensor.shape}, std::as_bytes(std::span(*to)), to);
}

template <typename From, typename To>
Tensor cast_tensor(const Tensor& tensor, TensorType type) {
  return converted_tensor<From, To>(tensor, type, [&](std::span<const From> from, To* to) {
    const auto low = static_cast<double>(std::numeric_limits<To>::lowest());
    const double end =
        type == TensorType::kBool ? 2 : static_cast<double>(std::numeric_limits<To>::max()) + 1;
    for (const From value : from) {
      const auto real = static_cast<double>(value);
      if (std::is_integral_v<To> && !(real >= low && real < end && real == std::trunc(real))) {
        fail("the tensor {} must be {}, which cannot hold {}", quote(tensor.name), type_name(type),
             real);
      }
      *to++ = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  });
}

}  // namespace

std::string_view type_name(TensorType type) { return kTypeNames.at(static_cast<size_t>(type)); }

TensorType type_named(std::string_view name) {
  const auto* const found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) {
    fail("a tensor cannot be {}; choose from {}", quote(name),
         joined({kTypeNames.begin(), kTypeNames.end()}));
  }
  return static_cast<TensorType>(found - kTypeNames.begin());
}

size_t element_size(TensorType type) {
  return with_storage_type(type, [](auto zero) { return sizeof zero; });
}

std::span<const std::byte> bytes_of_tensor(const Tensor& tensor) {
  return tensor.type == TensorType::kFloat32 ? std::as_bytes(tensor.values) : tensor.bytes;
}

Tensor tensor_over(TensorInfo info, std::span<const std::byte> bytes,
                   std::shared_ptr<const void> owner) {
  Tensor tensor{std::move(info.name), std::move(info.shape), {}, std::move(owner), info.type};
  if (info.type == TensorType::kFloat32) {
    tensor.values = {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
  } else {
    tensor.bytes = bytes;
  }
  return tensor;
}

std::vector<Tensor> as_floats(std::span<const Tensor> tensors) {
  std::vector<Tensor> floats;
  for (const Tensor& tensor : tensors) floats.push_back(tensor.as(TensorType::kFloat32));
  return floats;
}

size_t image_input(std::span<const TensorInfo> inputs) {
  const auto image =
      std::ranges::find_if(inputs, [](const TensorInfo& input) { return input.shape.size() == 4; });
  return image == inputs.end() ? 0 : image - inputs.begin();
}

std::string show_shape(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
  return "[" + joined(sizes) + "]";
}

std::string show_tensors(std::span<const Tensor> tensors) {
  std::vector<std::string> items;
  for (const Tensor& tensor : tensors) {
    items.push_back((tensor.name.empty() ? "" : printable(tensor.name) + " ") +
                    show_shape(tensor.shape));
  }
  return items.empty() ? "nothing" : joined(items);
}

}  // namespace detail

Tensor Tensor::from(std::string name, std::vector<int64_t> shape, std::vector<float> values) {
  const auto owner = std::make_shared<const std::vector<float>>(std::move(values));
  return {std::move(name), std::move(shape), *owner, owner};
}

Tensor Tensor::as(TensorType wanted) const {
  using detail::converted_tensor;
  if (wanted == type) return *this;
  if (type == TensorType::kFloat16) {
    return converted_tensor<uint16_t, float>(*this, TensorType::kFloat32, detail::widen_halves)
        .as(wanted);
  }
  if (wanted == TensorType::kFloat16) {
    return converted_tensor<float, uint16_t>(as(TensorType::kFloat32), wanted,
                                             detail::narrow_to_halves);
  }
  return detail::with_storage_type(type, [&](auto from) {
    return detail::with_storage_type(wanted, [&](auto to) {
      return detail::cast_tensor<decltype(from), decltype(to)>(*this, wanted);
    });
  });
}

std::vector<Tensor> Backend::run_inputs(std::span<const Tensor> inputs) {
  if (inputs.size() != 1) {
    detail::fail("{} takes one input, not {}; for more, override Backend::run_inputs",
                 description(), inputs.size());
  }
  return run(inputs[0]);
}

}  // namespace boresight

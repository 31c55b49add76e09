#include "boresight/infer/tensor.h"

#include "boresight/core/text.h"

namespace boresight {

Tensor Tensor::from(std::string name, std::vector<int64_t> shape, std::vector<float> values) {
  const auto owner = std::make_shared<const std::vector<float>>(std::move(values));
  return {std::move(name), std::move(shape), *owner, owner};
}

namespace detail {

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
}  // namespace boresight

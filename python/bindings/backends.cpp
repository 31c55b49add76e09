#include "bindings/backends.h"

#include <array>

#include "boresight/core/text.h"
#include "boresight/infer/tensor.h"

namespace boresight::python {
namespace {

// In the order of TensorType.
constexpr std::array kArrayTypes = {
    nb::dtype<float>(),
    nb::dlpack::dtype{static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1},
    nb::dtype<int64_t>(),
    nb::dtype<int32_t>(),
    nb::dtype<int8_t>(),
    nb::dtype<uint8_t>(),
    nb::dtype<bool>()};

// Anything but a number, such as None or a name, is a free size.
std::vector<int64_t> declared_shape(nb::handle sizes) {
  std::vector<int64_t> shape;
  for (const nb::handle size : sizes) {
    int64_t fixed = 0;
    shape.push_back(nb::try_cast(size, fixed) ? fixed : -1);
  }
  return shape;
}

class PythonBackend : public Backend {
 public:
  explicit PythonBackend(nb::handle object)
      : description_(nb::str(nb::getattr(object, "description", nb::inst_name(object))).c_str()) {
    for (const nb::handle input : nb::getattr(object, "declared_inputs", nb::list())) {
      const nb::object type = nb::module_::import_("numpy").attr("dtype")(input[1]).attr("name");
      inputs_.push_back({nb::cast<std::string>(input[0]),
                         detail::type_named(nb::cast<std::string>(type)),
                         declared_shape(input[2])});
    }
    if (inputs_.empty()) {
      const nb::object shape = nb::getattr(object, "input_shape", nb::none());
      inputs_.push_back(
          {.shape = shape.is_none() ? Backend::input_shape() : declared_shape(shape)});
    }
    if (nb::dict given; nb::try_cast(nb::getattr(object, "metadata", nb::none()), given)) {
      for (const auto [key, value] : given)
        metadata_.emplace(nb::str(key).c_str(), nb::str(value).c_str());
    }
    run_ = object.attr("run");
  }
  ~PythonBackend() override {
    const Locked locked;
    run_.reset();
  }

  [[nodiscard]] std::vector<int64_t> input_shape() const override {
    return inputs_[detail::image_input(inputs_)].shape;
  }
  [[nodiscard]] std::vector<TensorInfo> declared_inputs() const override { return inputs_; }
  [[nodiscard]] std::string description() const override { return description_; }
  [[nodiscard]] std::map<std::string, std::string> metadata() const override { return metadata_; }
  [[nodiscard]] std::vector<Tensor> run(const Tensor& input) override {
    return run_inputs(std::array{input.as(inputs_[0].type)});
  }
  [[nodiscard]] std::vector<Tensor> run_inputs(std::span<const Tensor> inputs) override {
    const Locked locked;
    nb::list arrays;
    for (const Tensor& input : inputs) arrays.append(to_typed_view(input));
    return to_tensors(call_with(run_, nb::tuple(arrays)));
  }

 private:
  nb::object run_;
  std::string description_;
  std::vector<TensorInfo> inputs_;
  std::map<std::string, std::string> metadata_;
};

Tensor copied_tensor(std::string name, nb::handle object) {
  const HostArray array = host_array(object, "the model's output");
  return Tensor::from(std::move(name), {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                      elements<float>(array, "the model's output"));
}

void add_tensors(const std::string& name, nb::handle outputs, std::vector<Tensor>& tensors) {
  if (nb::hasattr(outputs, "items")) {
    for (const nb::handle item : outputs.attr("items")())
      add_tensors(nb::str(item[0]).c_str(), item[1], tensors);
  } else if (PyList_Check(outputs.ptr()) || PyTuple_Check(outputs.ptr())) {
    for (const nb::handle item : outputs) add_tensors(name, item, tensors);
  } else if (!outputs.is_none()) {
    tensors.push_back(copied_tensor(name, outputs));
  }
}

}  // namespace

std::shared_ptr<Backend> to_backend(nb::handle object) {
  if (nb::isinstance<NativeBackend>(object)) return nb::cast<NativeBackend&>(object).backend;
  return std::make_shared<PythonBackend>(object);
}

std::vector<Tensor> to_tensors(nb::handle outputs) {
  std::vector<Tensor> tensors;
  add_tensors("", outputs, tensors);
  return tensors;
}

nb::ndarray<nb::numpy> to_typed_view(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor),
                          [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return {const_cast<std::byte*>(detail::bytes_of_tensor(tensor).data()),
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          kArrayTypes.at(static_cast<size_t>(tensor.type))};
}

nb::ndarray<nb::numpy, float> to_numpy_view(const Tensor& tensor) {
  return nb::ndarray<nb::numpy, float>(to_typed_view(tensor));
}

}  // namespace boresight::python

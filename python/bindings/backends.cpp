#include "bindings/backends.h"

#include "boresight/core/text.h"

namespace boresight::python {
namespace {

class PythonBackend : public Backend {
 public:
  explicit PythonBackend(nb::handle object)
      : run_(object.attr("run")),
        description_(nb::str(nb::getattr(object, "description", nb::inst_name(object))).c_str()) {
    const nb::object shape = nb::getattr(object, "input_shape", nb::none());
    if (shape.is_none()) return;
    input_shape_.clear();
    for (const nb::handle size : shape) {
      int64_t fixed = 0;
      input_shape_.push_back(nb::try_cast(size, fixed) ? fixed : -1);
    }
  }
  ~PythonBackend() override {
    const Locked locked;
    run_.reset();
  }

  [[nodiscard]] std::vector<int64_t> input_shape() const override { return input_shape_; }
  [[nodiscard]] std::string description() const override { return description_; }
  [[nodiscard]] std::vector<Tensor> run(const Tensor& input) override {
    const Locked locked;
    return to_tensors(run_(to_numpy_view(input)));
  }

 private:
  nb::object run_;
  std::string description_;
  std::vector<int64_t> input_shape_ = {-1, 3, -1, -1};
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

nb::ndarray<nb::numpy, float> to_numpy_view(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor),
                          [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return {const_cast<float*>(tensor.values.data()), shape.size(), shape.data(), owner};
}

}  // namespace boresight::python

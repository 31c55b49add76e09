#include "boresight/quantize/quantize.h"

#include <nanobind/stl/pair.h>

#include "bindings/backends.h"
#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "bindings/quantizers.h"

namespace boresight::python {
namespace {

class PythonQuantizer : public detail::Quantizer {
 public:
  explicit PythonQuantizer(nb::object adapter) : adapter_(std::move(adapter)) {}
  ~PythonQuantizer() override {
    const Locked locked;
    if (!nb::steal(PyObject_CallMethod(adapter_.ptr(), "close", nullptr)).is_valid())
      PyErr_WriteUnraisable(adapter_.ptr());
    adapter_.reset();
  }

  std::shared_ptr<Backend> original() override {
    const Locked locked;
    return to_backend(adapter_.attr("original"));
  }
  uint64_t original_bytes() override {
    const Locked locked;
    return nb::cast<uint64_t>(adapter_.attr("original_bytes"));
  }

  detail::Choices calibrate(std::span<const Tensor> batches) override {
    const Locked locked;
    nb::list arrays;
    for (const Tensor& batch : batches) arrays.append(to_numpy_view(batch));
    const nb::object layers = adapter_.attr("calibrate")(arrays);
    detail::Choices choices{nb::cast<std::vector<std::string>>(adapter_.attr("methods"))};
    for (const nb::handle layer : layers) {
      choices.layers.push_back({nb::cast<std::string>(layer.attr("name")),
                                nb::cast<int64_t>(layer.attr("weights")),
                                nb::cast<int64_t>(layer.attr("positions"))});
    }
    choices.always_float = nb::cast<std::vector<std::string>>(adapter_.attr("always_float"));
    return choices;
  }

  std::string build(const detail::Int8Recipe& recipe) override {
    const Locked locked;
    const auto file = nb::cast<nb::bytes>(adapter_.attr("build")(recipe.method, recipe.layers));
    return {file.c_str(), file.size()};
  }
  std::shared_ptr<Backend> open(std::string_view file) override {
    const Locked locked;
    return to_backend(adapter_.attr("open")(nb::bytes(file.data(), file.size())));
  }

 private:
  nb::object adapter_;
};

// The report as a dict, and why it did not pass, if so.
std::pair<nb::object, std::string> quantize_with(nb::handle make, detail::QuantizeOptions options,
                                                 nb::handle progress) {
  if (!progress.is_none()) {
    options.progress = [progress](const std::string& step) {
      const Locked locked;
      progress(step);
    };
  }
  const auto make_quantizer = [make](const detail::Target& target) {
    const Locked locked;
    return to_quantizer(make(target.backend));
  };
  const detail::QuantizeReport report = [&] {
    const Unlocked unlocked;
    return detail::quantize(make_quantizer, options);
  }();
  ObjectWriter values;
  report.write(values);
  return {values.take(), report.passed ? "" : report.failure()};
}

}  // namespace

std::unique_ptr<detail::Quantizer> to_quantizer(nb::object adapter) {
  return std::make_unique<PythonQuantizer>(std::move(adapter));
}

void bind_quantize(nb::module_& module) {
  using Options = detail::QuantizeOptions;
  module.attr("DEFAULT_MAX_DROP") = Options().max_drop;
  module.attr("DEFAULT_CALIBRATION_IMAGES") = Options().calibration_images;
  nb::enum_<detail::Precision>(module, "Precision")
      .value("INT8", detail::Precision::kInt8)
      .value("INT8_WEIGHTS", detail::Precision::kInt8Weights)
      .value("FLOAT", detail::Precision::kFloat);

  using Path = std::filesystem::path;
  module.def(
      "quantize",
      [](nb::handle make, const Path& model, const Path& out, const std::string& backend,
         const std::string& device, const nb::dict& settings, const Path& calibrate,
         int64_t calibration_images, const Path& images, const Path& gt,
         const std::vector<Id>& category_ids, double max_drop, bool allow_slower, int threads,
         nb::handle progress, const nb::dict& scoring) {
        std::vector<Category> categories;
        for (const Id& id : category_ids) categories.push_back({id});
        return quantize_with(make,
                             {model,
                              out,
                              {backend, device},
                              to_settings(settings),
                              calibrate,
                              calibration_images,
                              images,
                              gt,
                              categories,
                              max_drop,
                              allow_slower,
                              threads,
                              {},
                              to_settings(scoring)},
                             progress);
      },
      "make"_a, "model"_a, "out"_a, "backend"_a, "device"_a, "settings"_a, "calibrate"_a,
      "calibration_images"_a, "images"_a, "gt"_a, "category_ids"_a, "max_drop"_a, "allow_slower"_a,
      "threads"_a, "progress"_a.none(), "scoring"_a);
}

}  // namespace boresight::python

#include "boresight/quantize/quantize.h"

#include <nanobind/stl/pair.h>

#include "bindings/backends.h"
#include "bindings/decoders.h"
#include "bindings/instances.h"
#include "bindings/object_writer.h"
#include "bindings/quantizers.h"
#include "boresight/infer/tensor.h"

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

  detail::Choices calibrate(std::span<const detail::NetworkBatch> batches) override {
    const Locked locked;
    nb::list arrays;
    for (const detail::NetworkBatch& batch : batches) {
      nb::list inputs;
      for (const Tensor& input : batch.inputs) inputs.append(to_typed_view(input));
      arrays.append(inputs);
    }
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

// From an iterator of contiguous arrays, uint8 or float32.
std::optional<Tensor> next_image(nb::handle stream) {
  const Locked locked;
  const nb::object next = nb::module_::import_("builtins").attr("next")(stream, nb::none());
  if (next.is_none()) return {};
  const auto array = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(next);
  const auto* const data = static_cast<const std::byte*>(array.data());
  const auto bytes = std::make_shared<std::vector<std::byte>>(data, data + array.nbytes());
  const bool is_pixels = array.dtype() == nb::dtype<uint8_t>();
  return detail::tensor_over({"",
                              is_pixels ? TensorType::kUint8 : TensorType::kFloat32,
                              {array.shape_ptr(), array.shape_ptr() + array.ndim()}},
                             *bytes, bytes);
}

// The report as a dict, and why it did not pass, if so.
std::pair<nb::object, std::string> quantize_with(nb::handle make, detail::QuantizeOptions options,
                                                 nb::handle stream, nb::handle progress) {
  if (!stream.is_none()) options.calibration_stream = [stream] { return next_image(stream); };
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
  const detail::QuantizeReport report =
      without_gil([&] { return detail::quantize(make_quantizer, options); });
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
  module.attr("LEAST_STORED_WEIGHTS") = detail::kLeastStoredWeights;
  nb::enum_<detail::Precision>(module, "Precision")
      .value("INT8", detail::Precision::kInt8)
      .value("INT8_WEIGHTS", detail::Precision::kInt8Weights)
      .value("FLOAT", detail::Precision::kFloat);

  using Path = std::filesystem::path;
  module.def(
      "quantize",
      [](nb::handle make, const Path& model, const Path& out, const std::string& backend,
         const std::string& device, const nb::dict& settings, nb::handle decoder,
         const Path& calibrate, nb::handle stream, int64_t calibration_images, const Path& images,
         const Path& gt, const std::vector<Id>& category_ids, double max_drop, bool allow_slower,
         double time_limit, int threads, nb::handle progress, const nb::dict& scoring) {
        std::vector<Category> categories;
        for (const Id& id : category_ids) categories.push_back({id});
        return quantize_with(make,
                             {.model = model,
                              .out = out,
                              .target = {backend, device},
                              .detector = to_settings(settings),
                              .decoder = to_decoder(decoder),
                              .calibrate = calibrate,
                              .calibration_images = calibration_images,
                              .images = images,
                              .ground_truth = gt,
                              .categories = categories,
                              .max_drop = max_drop,
                              .allow_slower = allow_slower,
                              .time_limit = time_limit,
                              .threads = threads,
                              .scoring = to_settings(scoring)},
                             stream, progress);
      },
      "make"_a, "model"_a, "out"_a, "backend"_a, "device"_a, "settings"_a, "decoder"_a.none(),
      "calibrate"_a, "stream"_a.none(), "calibration_images"_a, "images"_a, "gt"_a,
      "category_ids"_a, "max_drop"_a, "allow_slower"_a, "time_limit"_a, "threads"_a,
      "progress"_a.none(), "scoring"_a);
}

}  // namespace boresight::python

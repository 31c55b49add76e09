// What runs a network: ONNX Runtime, or a class of your own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace boresight {

enum class TensorType : uint8_t { kFloat32, kFloat16, kInt64, kInt32, kInt8, kUint8, kBool };

/// A read-only array in row-major order. Copies share the elements, which `owner` keeps alive.
struct Tensor {
  std::string name;
  std::vector<int64_t> shape;
  std::span<const float> values;  ///< The elements, if they are float32.
  std::shared_ptr<const void> owner;
  TensorType type = TensorType::kFloat32;
  std::span<const std::byte> bytes = {};  ///< The elements, if they are of any other type.

  [[nodiscard]] static Tensor from(std::string name, std::vector<int64_t> shape,
                                   std::vector<float> values);

  /// Floats are rounded to the nearest. Throws InvalidInput for an element that an integer type
  /// cannot hold exactly. Nothing is copied if the type is the same.
  [[nodiscard]] Tensor as(TensorType wanted) const;
};

/// One of a model's inputs.
struct TensorInfo {
  std::string name;
  TensorType type = TensorType::kFloat32;
  std::vector<int64_t> shape;  ///< With -1 for a size that the model leaves free.
};

/// For a model with one float32 input, override run(). For any other, override declared_inputs()
/// and run_inputs() as well.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The image's: [batch, 3, height, width], with -1 for a size that the model leaves free.
  [[nodiscard]] virtual std::vector<int64_t> input_shape() const { return {-1, 3, -1, -1}; }

  /// A Detector calls this on the thread that called it. Other threads read the outputs during the
  /// next call, so that call must not overwrite them.
  [[nodiscard]] virtual std::vector<Tensor> run(const Tensor& input) = 0;

  /// For reports: the runtime, its version and its device.
  [[nodiscard]] virtual std::string description() const { return "a custom backend"; }

  /// The image is the first input that has four axes.
  [[nodiscard]] virtual std::vector<TensorInfo> declared_inputs() const {
    return {{"", TensorType::kFloat32, input_shape()}};
  }

  /// What a Detector really calls, under run()'s rules. `inputs` have the declared order and types,
  /// and the outputs may have any type. By default it passes the only input to run().
  [[nodiscard]] virtual std::vector<Tensor> run_inputs(std::span<const Tensor> inputs);

  /// What the model says of itself: ONNX's metadata properties, and the texts of a Hugging Face
  /// "config.json" and "preprocessor_config.json". docs/models.md lists the keys that are read.
  [[nodiscard]] virtual std::map<std::string, std::string> metadata() const { return {}; }
};

struct BackendOptions {
  /// "cpu", "cuda", "tensorrt" or another that the library has. Options follow a colon, as in
  /// "cuda:device_id=1".
  std::string provider = "cpu";
  int threads = 0;  ///< 0 means all CPUs.
  /// libonnxruntime, 1.16 or later. The variable BORESIGHT_ONNXRUNTIME overrides it, and without
  /// either the system's is used.
  std::filesystem::path library;
};

/// Opens the library, with its telemetry off, and loads a model. Its run() converts from and to
/// float32, whatever the model's types.
/// Throws Error, naming the package to install, if there is no library.
[[nodiscard]] std::shared_ptr<Backend> open_onnxruntime(const std::filesystem::path& model,
                                                        const BackendOptions& options = {});

}  // namespace boresight

// What runs a network: ONNX Runtime, or a class of your own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace boresight {

/// Read-only floats in row-major order. Copies share the values, which `owner` keeps alive.
struct Tensor {
  std::string name;
  std::vector<int64_t> shape;
  std::span<const float> values;
  std::shared_ptr<const void> owner;

  [[nodiscard]] static Tensor from(std::string name, std::vector<int64_t> shape,
                                   std::vector<float> values);
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// [batch, 3, height, width], with -1 for a size that the model leaves free.
  [[nodiscard]] virtual std::vector<int64_t> input_shape() const { return {-1, 3, -1, -1}; }

  /// A Detector calls this on the thread that called it. Other threads read the outputs during the
  /// next call, so that call must not overwrite them.
  [[nodiscard]] virtual std::vector<Tensor> run(const Tensor& input) = 0;

  /// For reports: the runtime, its version and its device.
  [[nodiscard]] virtual std::string description() const { return "a custom backend"; }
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

/// Opens the library, with its telemetry off, and loads a model with one float32 input.
/// Throws Error, naming the package to install, if there is no library.
[[nodiscard]] std::shared_ptr<Backend> open_onnxruntime(const std::filesystem::path& model,
                                                        const BackendOptions& options = {});

}  // namespace boresight

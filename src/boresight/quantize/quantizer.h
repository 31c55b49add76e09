// What the search needs from a runtime's quantizer. Python adapters implement it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "boresight/infer/backend.h"

namespace boresight::detail {

/// A convolution or a matrix product, with its activation.
struct Layer {
  std::string name;  ///< For the report alone.
  int64_t weights = 0;
  /// The pixels or rows of its output. 0 if the runtime has no Precision::kInt8Weights.
  int64_t positions = 0;
};

enum class Precision : uint8_t {
  kInt8,
  kInt8Weights,  ///< Computes in float, but is stored in 8 bits.
  kFloat,
};

/// A layer with fewer weights stays in float even under kInt8Weights: the nodes that expand 8-bit
/// weights would take more room than they save.
inline constexpr int64_t kLeastStoredWeights = 1024;

struct Choices {
  std::vector<std::string> methods;  ///< Of calibration.
  std::vector<Layer> layers;         ///< In the order in which they run.
  std::vector<std::string>
      always_float;  ///< Other layers, which the user or the runtime rules out.
};

struct Int8Recipe {
  size_t method = 0;
  std::vector<Precision> layers;

  auto operator<=>(const Int8Recipe&) const = default;
};

/// What a network is given in one call.
struct NetworkBatch {
  std::vector<Tensor> inputs;
  size_t images = 1;
};

/// Made for one float model.
class Quantizer {
 public:
  virtual ~Quantizer() = default;

  [[nodiscard]] virtual std::shared_ptr<Backend> original() = 0;
  [[nodiscard]] virtual uint64_t original_bytes() = 0;

  /// Called once, before any build, with what the network was given for the calibration images.
  [[nodiscard]] virtual Choices calibrate(std::span<const NetworkBatch> batches) = 0;
  /// The content of a model file, with all of the float model's metadata.
  [[nodiscard]] virtual std::string build(const Int8Recipe& recipe) = 0;
  /// Loads such a file as its users will.
  [[nodiscard]] virtual std::shared_ptr<Backend> open(std::string_view file) = 0;
};

}  // namespace boresight::detail

// What a detector finds in the calibration images, and what its network is given for them.
#pragma once

#include "boresight/core/random.h"
#include "boresight/infer/detector.h"
#include "boresight/labels/table.h"
#include "boresight/quantize/pace.h"
#include "boresight/quantize/quantizer.h"

namespace boresight::detail {

/// A table for each image, with all the shapes that the model has.
[[nodiscard]] std::vector<Table> detect_each(const Detector& detector,
                                             std::span<const Image> images, Pace& pace);

/// Tensors with memory of their own. A PyTorch model may normalise its input in place, so any input
/// that is used again must be copied first.
[[nodiscard]] std::vector<Tensor> copies_of(std::span<const Tensor> inputs);

/// Keeps an even sample of what a network is given: tiling can turn each image into hundreds.
class InputRecorder : public Backend {
 public:
  InputRecorder(std::shared_ptr<Backend> inner, size_t capacity)
      : inner_(std::move(inner)), capacity_(capacity) {}

  [[nodiscard]] std::vector<int64_t> input_shape() const override { return inner_->input_shape(); }
  [[nodiscard]] std::vector<TensorInfo> declared_inputs() const override {
    return inner_->declared_inputs();
  }
  std::vector<Tensor> run(const Tensor& input) override { return run_inputs({&input, 1}); }
  std::vector<Tensor> run_inputs(std::span<const Tensor> inputs) override;

  std::vector<NetworkBatch> batches;

 private:
  std::shared_ptr<Backend> inner_;
  size_t capacity_;
  size_t seen_ = 0;
  Random random_{0};
};

}  // namespace boresight::detail

#include "boresight/quantize/reference.h"

#include "boresight/core/text.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {

std::vector<Table> detect_each(const Detector& detector, std::span<const Image> images,
                               Pace& pace) {
  std::vector<Table> all;
  Pipeline::of(detector).run(
      {.count = images.size(),
       .name = [](size_t i) { return str("calibration image {}", i + 1); },
       .load = [&](size_t i, Image& /*storage*/) { return images[i].view(); },
       .deliver =
           [&](size_t i, Table found, size_t /*classes*/) {
             all.push_back(std::move(found));
             pace.count(i + 1, images.size());
           }});
  return all;
}

std::vector<Tensor> copies_of(std::span<const Tensor> inputs) {
  std::vector<Tensor> copies;
  for (const Tensor& input : inputs) {
    const std::span<const std::byte> bytes = bytes_of_tensor(input);
    const auto owned = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
    copies.push_back(tensor_over({input.name, input.type, input.shape}, *owned, owned));
  }
  return copies;
}

std::vector<Tensor> InputRecorder::run_inputs(std::span<const Tensor> inputs) {
  const size_t slot = ++seen_ <= capacity_ ? seen_ - 1 : random_.below(seen_);
  if (slot < capacity_) {
    const std::vector<int64_t>& shape = inputs[image_input(declared_inputs())].shape;
    batches.resize(std::max(batches.size(), slot + 1));
    batches[slot] = {copies_of(inputs), shape.size() == 4 ? static_cast<size_t>(shape[0]) : 1};
  }
  return inner_->run_inputs(inputs);
}

}  // namespace boresight::detail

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

std::vector<Tensor> InputRecorder::run_inputs(std::span<const Tensor> inputs) {
  const size_t slot = ++seen_ <= capacity_ ? seen_ - 1 : random_.below(seen_);
  if (slot < capacity_) {
    const std::vector<int64_t>& shape = inputs[image_input(declared_inputs())].shape;
    batches.resize(std::max(batches.size(), slot + 1));
    // A Pipeline reuses no input that a backend has kept, so nothing need be copied.
    batches[slot] = {{inputs.begin(), inputs.end()},
                     shape.size() == 4 ? static_cast<size_t>(shape[0]) : 1};
  }
  return inner_->run_inputs(inputs);
}

}  // namespace boresight::detail

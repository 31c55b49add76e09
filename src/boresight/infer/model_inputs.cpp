#include "boresight/infer/model_inputs.h"

#include "boresight/infer/tensor.h"

namespace boresight::detail {

ModelInputs::ModelInputs(std::vector<TensorInfo> declared, const Head* head,
                         const std::string& preset)
    : declared_(std::move(declared)), makers_(declared_.size()) {
  if (declared_.empty()) fail("the model has no input; export it with one for the image");
  for (size_t i = 0; i < declared_.size(); ++i) {
    if (i == image_input(declared_)) continue;
    makers_[i] = head != nullptr ? head->maker_of(declared_[i]) : usual_input_maker(declared_[i]);
    if (makers_[i]) continue;
    fail(
        "the model has the input {} {} beside the image, and {} to give "
        "it; export it with the image as its only input",
        quote(declared_[i].name), show_shape(declared_[i].shape),
        head != nullptr ? str("the preset {} has nothing", preset) : "no preset has anything");
  }
}

std::vector<Tensor> ModelInputs::make(const Tensor& images, std::span<const View> views) const {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < declared_.size(); ++i) {
    Tensor input = makers_[i] ? makers_[i](views, images.shape[0]) : images;
    if (!makers_[i] && declared_[i].shape.size() == 3) input.shape.erase(input.shape.begin());
    input.name = declared_[i].name;
    inputs.push_back(input.as(declared_[i].type));
  }
  return inputs;
}

}  // namespace boresight::detail

// From a batch of images to all that a model takes.
#pragma once

#include "boresight/infer/head.h"

namespace boresight::detail {

class ModelInputs {
 public:
  /// Throws InvalidInput if the model has an input that the head cannot make. Without a head, it
  /// makes the usual ones.
  ModelInputs(std::vector<TensorInfo> declared, const Head* head, const std::string& preset);

  /// Each in its declared place, name and type. `views` are what the items of `images` show.
  [[nodiscard]] std::vector<Tensor> make(const Tensor& images, std::span<const View> views) const;

 private:
  std::vector<TensorInfo> declared_;
  std::vector<Head::InputMaker> makers_;  // The image's is empty.
};

}  // namespace boresight::detail

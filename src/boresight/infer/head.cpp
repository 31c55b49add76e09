#include "boresight/infer/head.h"

#include <algorithm>

#include "boresight/infer/tensor.h"

namespace boresight::detail {

size_t HeadOutputs::find(std::initializer_list<std::string_view> names) const {
  const auto wanted = [&](const Tensor& tensor) {
    return std::ranges::count(names, tensor.name) > 0;
  };
  return std::ranges::find_if(tensors, wanted) - tensors.begin();
}

void HeadOutputs::misfit(const std::string& preset, const std::string& expected) const {
  fail("the model does not fit the preset {}: it gives {}, where {} is expected. Check `preset`",
       preset, show_tensors(tensors), expected);
}

OutputMatrix output_matrix(const HeadOutputs& outputs, size_t index) {
  if (index >= outputs.tensors.size()) return {};
  const Tensor& tensor = outputs.tensors[index];
  const size_t rank = tensor.shape.size();
  if (rank == 3 ? tensor.shape[0] != static_cast<int64_t>(outputs.batch)
                : rank != 2 || outputs.batch != 1)
    return {};
  const size_t rows = tensor.shape[rank - 2];
  const size_t columns = tensor.shape[rank - 1];
  if (std::max(rows, columns) > INT32_MAX || tensor.values.size() != outputs.batch * rows * columns)
    return {};
  return {tensor.values.data() + outputs.item * rows * columns, rows, columns};
}

bool has_shape(const Tensor& tensor, std::initializer_list<int64_t> shape) {
  double count = 1;
  for (const int64_t size : tensor.shape) count *= static_cast<double>(size);
  const auto fits = [](int64_t size, int64_t wanted) {
    return size >= 0 && size <= INT32_MAX && (wanted < 0 || size == wanted);
  };
  return std::ranges::equal(tensor.shape, shape, fits) &&
         count == static_cast<double>(tensor.values.size());
}

void Candidates::add(size_t source, const Xyxy& box, float score, float label, float min_score) {
  if (std::isnan(score)) fail("the model gives NaN as a score; check its weights");
  if (score < min_score) return;
  if (!std::ranges::all_of(box, [](float v) { return std::abs(v) < 1e18F; }))
    fail("the model gives a box that is not finite; check its weights");
  if (!(label >= 0 && label < 0x1p24F) || label != std::floor(label))
    fail("the model gives {} as a class, which is no index from 0; check `preset`", label);
  if (box[2] < box[0] || box[3] < box[1]) return;
  boxes.push_back({box, score, static_cast<int>(label)});
  sources.push_back(source);
}

Head::InputMaker usual_input_maker(const TensorInfo& input) {
  // All of the input counts as image, so that boxes come as fractions of it, or in its pixels.
  if (input.name == "pixel_mask" && input.shape.size() == 3) {
    return [fixed = input.shape](std::span<const View> views, size_t batch) {
      const int64_t height = fixed[1] > 0 ? fixed[1] : views[0].input.height;
      const int64_t width = fixed[2] > 0 ? fixed[2] : views[0].input.width;
      return Tensor::from("", {static_cast<int64_t>(batch), height, width},
                          std::vector<float>(batch * height * width, 1));
    };
  }
  if (input.name != "orig_target_sizes") return {};
  return [](std::span<const View> views, size_t batch) {
    std::vector<float> sizes;
    for (size_t item = 0; item < batch; ++item) {
      sizes.push_back(static_cast<float>(views[0].input.width));
      sizes.push_back(static_cast<float>(views[0].input.height));
    }
    return Tensor::from("", {static_cast<int64_t>(batch), 2}, sizes);
  };
}

bool Probe::has_input(std::string_view name) const {
  return std::ranges::count(inputs, name, &TensorInfo::name) > 0;
}

}  // namespace boresight::detail

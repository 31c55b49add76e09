// torchvision's detectors, which resize, normalize and suppress by themselves: boxes [N, 4], labels
// [N], scores [N], and perhaps masks [N, 1, height, width] or keypoints [N, K, 3]. A live module
// gives these for each image of a batch in turn.
#include <algorithm>

#include "boresight/infer/head_shapes.h"

namespace boresight::detail {
namespace {

struct TorchvisionOutputs {
  const Tensor* boxes = nullptr;
  const Tensor* labels = nullptr;
  const Tensor* scores = nullptr;
  const Tensor* masks = nullptr;
  const Tensor* keypoints = nullptr;
};

// By shapes and values, not names: the models differ in their order, so exports often misname them.
std::optional<TorchvisionOutputs> torchvision_outputs(const HeadOutputs& outputs) {
  const size_t each = outputs.tensors.size() / outputs.batch;
  if (each < 3 || each * outputs.batch != outputs.tensors.size()) return {};
  const std::span<const Tensor> own = outputs.tensors.subspan(outputs.item * each, each);
  const auto boxes =
      std::ranges::find_if(own, [](const Tensor& tensor) { return has_shape(tensor, {-1, 4}); });
  if (boxes == own.end()) return {};
  const int64_t count = boxes->shape[0];
  TorchvisionOutputs found{&*boxes};
  std::vector<const Tensor*> lists;
  for (const Tensor& tensor : own) {
    if (has_shape(tensor, {count})) lists.push_back(&tensor);
    if (has_shape(tensor, {count, 1, -1, -1})) found.masks = &tensor;
    if (has_shape(tensor, {count, -1, 3})) found.keypoints = &tensor;
  }
  if (lists.size() != 2) return {};
  const bool scores_first =
      std::ranges::any_of(lists[0]->values, [](float v) { return v != std::floor(v); }) ||
      std::ranges::any_of(lists[1]->values, [](float v) { return v > 1; });
  found.scores = lists[scores_first ? 0 : 1];
  found.labels = lists[scores_first ? 1 : 0];
  return found;
}

class TorchvisionHead : public Head {
 public:
  explicit TorchvisionHead(const SettingReader& settings)
      : min_score_(static_cast<float>(settings.number("min_score", 0, 1))) {}

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    // Mask R-CNN pads its 28 x 28 mask by one before it pastes it.
    constexpr float kMaskMargin = 1.0F / 28;
    const std::optional<TorchvisionOutputs> given = torchvision_outputs(outputs);
    if (!given)
      outputs.misfit("torchvision", "boxes [N, 4], labels [N], scores [N] for each image");
    Candidates found;
    for (size_t i = 0; i < given->scores->values.size(); ++i) {
      const float* v = &given->boxes->values[4 * i];
      found.add(i, {v[0], v[1], v[2], v[3]}, given->scores->values[i], given->labels->values[i],
                min_score_);
    }
    if (given->masks != nullptr && !given->masks->values.empty())
      add_dense_masks(found, *given->masks, kMaskMargin);
    if (given->keypoints != nullptr) add_dense_poses(found, *given->keypoints);
    return found;
  }

 private:
  float min_score_;
};

Resemblance resembles_torchvision(const Probe& probe) {
  if (probe.inputs.size() != 1 || !torchvision_outputs(probe)) return Resemblance::kNone;
  const bool named = std::max({probe.find({"boxes"}), probe.find({"labels"}),
                               probe.find({"scores"})}) < probe.tensors.size();
  return named ? Resemblance::kCertain : Resemblance::kPossible;
}

void survey_torchvision(const Probe& probe, ModelFacts& facts) {
  const TorchvisionOutputs given = torchvision_outputs(probe).value_or(TorchvisionOutputs());
  facts.shape = given.masks != nullptr ? "segm" : given.keypoints != nullptr ? "keypoints" : "";
}

}  // namespace

void add_torchvision_heads(std::vector<HeadSpec>& specs) {
  specs.push_back(
      {.preset = "torchvision",
       .defaults =
           {{"size", 2048}, {"fit", "original"}, {"pad", 114}, {"std", 255}, {"nms", "none"}},
       .make = make_head<TorchvisionHead>,
       .recognize = resembles_torchvision,
       .survey = survey_torchvision,
       .validation = {{"min_score", 0}},
       .labels_are_ids = true});
}

}  // namespace boresight::detail

#include "boresight/infer/decoder_head.h"

#include "boresight/infer/head_shapes.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

std::vector<Tensor> outputs_of_item(const HeadOutputs& outputs) {
  std::vector<Tensor> own(outputs.tensors.begin(), outputs.tensors.end());
  if (outputs.batch == 1) return own;
  for (Tensor& tensor : own) {
    if (tensor.shape.empty() || tensor.shape[0] != static_cast<int64_t>(outputs.batch)) {
      fail(
          "the model gives {} for a batch of {}, so we cannot tell each image's part; pass "
          "`batch_size=1`",
          show_tensors(outputs.tensors), outputs.batch);
    }
    const size_t each = tensor.values.size() / outputs.batch;
    tensor.shape[0] = 1;
    tensor.values = tensor.values.subspan(outputs.item * each, each);
  }
  return own;
}

// Converts it to float32, and returns whether it was given.
bool check_decoded(Tensor& tensor, const char* name, std::initializer_list<int64_t> shape) {
  if (tensor.shape.empty() || (*shape.begin() == 0 && tensor.shape[0] == 0)) return false;
  tensor = tensor.as(TensorType::kFloat32);
  if (has_shape(tensor, shape) && !tensor.values.empty()) return true;
  fail("the decoder gives {} as {}, where {} is expected", name, show_shape(tensor.shape),
       show_shape(shape));
}

class DecoderHead : public Head {
 public:
  DecoderHead(std::shared_ptr<const Decoder> decoder, float min_score)
      : decoder_(std::move(decoder)), min_score_(min_score) {}

  [[nodiscard]] InputMaker maker_of(const TensorInfo& input) const override {
    return usual_input_maker(input);
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    Decoded decoded = decoder_->decode(outputs_of_item(outputs), outputs.input);
    const int64_t count = std::ssize(decoded.boxes);
    const bool masks = check_decoded(decoded.masks, "masks", {count, -1, -1});
    const bool poses = check_decoded(decoded.keypoints, "keypoints", {count, -1, 3});
    const bool rotated = check_decoded(decoded.rotated_boxes, "rotated_boxes", {count, 5});
    Candidates found;
    for (size_t i = 0; i < decoded.boxes.size(); ++i) {
      const auto [box, score, label] = decoded.boxes[i];
      if (rotated) {
        const float* v = &decoded.rotated_boxes.values[5 * i];
        found.add(i, box_around(v[0], v[1], v[2], v[3]), score, static_cast<float>(label),
                  min_score_);
      } else {
        found.add(i, box, score, static_cast<float>(label), min_score_);
      }
    }
    if (rotated)
      rotate_candidates(found, [&](size_t i) { return decoded.rotated_boxes.values[5 * i + 4]; });
    if (masks) add_dense_masks(found, decoded.masks, 0);
    if (poses) add_dense_poses(found, decoded.keypoints);
    return found;
  }

 private:
  std::shared_ptr<const Decoder> decoder_;
  float min_score_;
};

}  // namespace

std::shared_ptr<const Head> make_decoder_head(std::shared_ptr<const Decoder> decoder,
                                              const SettingReader& settings) {
  return std::make_shared<DecoderHead>(std::move(decoder),
                                       static_cast<float>(settings.number("min_score", 0, 1)));
}

}  // namespace boresight::detail

// NanoDet: for each anchor, class scores and a distribution over the distance to each side of its
// box. They come as a pair of outputs for each stride, or joined into one.
#include "boresight/infer/anchors.h"

namespace boresight::detail {
namespace {

// The mean bin under the softmax of `count` logits.
float expected_bin(const float* logits, size_t count) {
  const float peak = *std::max_element(logits, logits + count);
  float total = 0;
  float weighted = 0;
  for (size_t bin = 0; bin < count; ++bin) {
    const float weight = std::exp(logits[bin] - peak);
    total += weight;
    weighted += weight * static_cast<float>(bin);
  }
  return weighted / total;
}

// `first` is the anchor of the first row of `sides`, whose bins start at the column `skip`.
void emit_distances(AnchorDecoder& decoder, size_t first, const OutputMatrix& sides, size_t skip,
                    size_t bins) {
  decoder.emit([&](size_t row) {
    const AnchorDecoder::Anchor a = decoder.anchor_at(first + row);
    const auto side = [&](size_t i) {
      return expected_bin(sides.row(row) + skip + i * bins, bins);
    };
    return Xyxy{(a.x - side(0)) * a.stride, (a.y - side(1)) * a.stride, (a.x + side(2)) * a.stride,
                (a.y + side(3)) * a.stride};
  });
}

void decode_joined_output(AnchorDecoder& decoder, const HeadOutputs& outputs, size_t bins) {
  const OutputMatrix all = output_matrix(outputs, 0);
  if (all.rows != decoder.anchors() || all.columns <= 4 * bins || outputs.tensors.size() != 1)
    decoder.misfit(str("[{}, {}, classes + {}]", outputs.batch, decoder.anchors(), 4 * bins));
  decoder.found.classes = all.columns - 4 * bins;
  for (size_t row = 0; row < all.rows; ++row) decoder.scan_row(row, all.row(row));
  emit_distances(decoder, 0, all, decoder.found.classes, bins);
}

void decode_output_pairs(AnchorDecoder& decoder, const HeadOutputs& outputs) {
  const auto require = [&](bool fits) {
    if (fits) return;
    std::vector<std::string> counts;
    for (const auto& level : decoder.levels()) counts.push_back(std::to_string(level.count));
    decoder.misfit(
        str("a pair of [{0}, A, classes] and [{0}, A, 4 x bins] for each A of {1} (or with `bins`, "
            "one output)",
            outputs.batch, joined(counts)));
  };
  require(outputs.tensors.size() == 2 * decoder.levels().size());
  for (const AnchorDecoder::Level& level : decoder.levels()) {
    std::vector<size_t> pair;
    for (size_t output = 0; output < outputs.tensors.size(); ++output) {
      if (output_matrix(outputs, output).rows == level.count) pair.push_back(output);
    }
    require(pair.size() == 2);
    if (is_named_for_boxes(outputs.tensors[pair[0]]) &&
        !is_named_for_boxes(outputs.tensors[pair[1]]))
      std::swap(pair[0], pair[1]);
    const OutputMatrix scores = output_matrix(outputs, pair[0]);
    const OutputMatrix sides = output_matrix(outputs, pair[1]);
    const size_t classes = scores.columns;
    if (level.first == 0) decoder.found.classes = classes;
    require(classes > 0 && classes == decoder.found.classes && sides.columns > 0 &&
            sides.columns % 4 == 0);
    decoder.scan(scores.values, scores.rows * classes, 1,
                 [&](size_t place) { return std::pair(place / classes, place % classes); });
    emit_distances(decoder, level.first, sides, 0, sides.columns / 4);
  }
}

class NanodetHead : public Head {
 public:
  explicit NanodetHead(const SettingReader& settings)
      : settings_(settings), bins_(settings.integer("bins", 1, 256)) {}

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    if (bins_ > 0) {
      decode_joined_output(decoder, outputs, bins_);
    } else {
      decode_output_pairs(decoder, outputs);
    }
    return std::move(decoder.found);
  }

 private:
  AnchorSettings settings_;
  size_t bins_;  // Given only for a joined output, whose shape alone would not tell it from YOLOX.
};

Resemblance resembles_nanodet(const Probe& probe) {
  const size_t count = probe.tensors.size();
  if (count == 6 && probe.find({"cls_pred_stride_8"}) < count &&
      probe.find({"dis_pred_stride_32"}) < count)
    return Resemblance::kCertain;
  const size_t rows = output_matrix(probe, 0).rows;
  const bool fits = count == 6 ? rows == grid_cells(probe.input, {8})
                               : count == 1 && rows == grid_cells(probe.input, {8, 16, 32, 64});
  return fits ? Resemblance::kPossible : Resemblance::kNone;
}

}  // namespace

void add_nanodet_heads(std::vector<HeadSpec>& specs) {
  specs.push_back({.preset = "nanodet",
                   .defaults = {{"size", 320},
                                {"fit", "centered"},
                                {"labels", "all"},
                                {"channels", "bgr"},
                                {"mean", "103.53,116.28,123.675"},
                                {"std", "57.375,57.12,58.395"},
                                {"min_score", 0.05},
                                {"nms_iou", 0.6},
                                {"max_detections", 100}},
                   .settings = {{"bins", SettingSpec::kNumber,
                                 "nanodet with one output: the bins for each side, often 8"}},
                   .make = make_head<NanodetHead>,
                   .recognize = resembles_nanodet,
                   .released = true});
}

}  // namespace boresight::detail

// YOLOX: [anchors, 5 + classes], each row a box, its objectness and its classes' scores.
#include "boresight/infer/anchors.h"

namespace boresight::detail {
namespace {

// Raw centres are offsets of about a cell. Decoded ones spread over the input.
bool centres_are_decoded(const OutputMatrix& all, ImageSize input) {
  double sum = 0;
  double count = 0;
  for (size_t row = 0; row < all.rows; row += all.rows / 200 + 1, ++count)
    sum += all.row(row)[0] + all.row(row)[1];
  return sum / count > (input.width + input.height) / 5.0;
}

class YoloxHead : public Head {
 public:
  explicit YoloxHead(const SettingReader& settings) : settings_(settings) {}

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    const size_t anchors = decoder.anchors();
    const OutputMatrix all = output_matrix(outputs, 0);
    const bool any_count = settings_.boxes == AnchorSettings::kDecoded && all.rows > 0 &&
                           (all.columns != anchors || all.rows == anchors);
    if ((all.rows != anchors && !any_count) || all.columns < 6 || outputs.tensors.size() != 1)
      decoder.misfit(str("[{}, {}, 5 + classes]", outputs.batch, anchors));
    decoder.found.classes = all.columns - 5;
    for (size_t row = 0; row < all.rows; ++row) {
      const float* values = all.row(row);
      if (decoder.may_count(values[4]))
        decoder.scan_row(row, values + 5, decoder.probability(values[4]));
    }
    const bool decoded = settings_.boxes == AnchorSettings::kAuto
                             ? centres_are_decoded(all, outputs.input)
                             : settings_.boxes == AnchorSettings::kDecoded;
    decoder.emit([&](size_t row) {
      const float* v = all.row(row);
      if (decoded) return box_around(v[0], v[1], v[2], v[3]);
      const AnchorDecoder::Anchor a = decoder.anchor_at(row);
      return box_around((v[0] + a.x) * a.stride, (v[1] + a.y) * a.stride,
                        bounded_exp(v[2]) * a.stride, bounded_exp(v[3]) * a.stride);
    });
    return std::move(decoder.found);
  }

 private:
  AnchorSettings settings_;
};

// YOLOv6 has this shape with decoded boxes, and NanoDet with logits in its last columns.
Resemblance resembles_yolox(const Probe& probe) {
  const OutputMatrix all = output_matrix(probe, 0);
  if (probe.tensors.size() != 1 || all.rows != grid_cells(probe.input) || all.columns < 6)
    return Resemblance::kNone;
  bool certain = !centres_are_decoded(all, probe.input);
  for (size_t i = 0; i < all.rows * all.columns; ++i)
    certain &= i % all.columns < 4 || (all.values[i] >= 0 && all.values[i] <= 1);
  return certain ? Resemblance::kCertain : Resemblance::kPossible;
}

}  // namespace

void add_yolox_heads(std::vector<HeadSpec>& specs) {
  specs.push_back({.preset = "yolox",
                   .defaults = {{"channels", "bgr"},
                                {"pad", 114},
                                {"cell_offset", 0},
                                {"min_score", 0.01},
                                {"nms_iou", 0.65}},
                   .make = make_head<YoloxHead>,
                   .recognize = resembles_yolox,
                   .validation = {{"min_score", 0.001}},
                   .released = true});
}

}  // namespace boresight::detail

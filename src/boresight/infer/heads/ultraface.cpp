// Ultra-Light-Fast face detectors, in SSD's layout: scores [anchors, 1 + classes], of which the
// first is the background's, and boxes [anchors, 4].
#include "boresight/infer/anchors.h"

namespace boresight::detail {
namespace {

class UltrafaceHead : public Head {
 public:
  explicit UltrafaceHead(const SettingReader& settings)
      : settings_(settings), variances_(settings.floats<2>("variances", 0, 100)) {
    settings_.per_cell.clear();
    for (const std::string& level : split(settings.text("prior_sizes"), '/')) {
      std::vector<float>& sides = prior_sizes_.emplace_back();
      for (const std::string& item : split(level, ',')) {
        const double side = parse_number(item, "`prior_sizes`");
        if (side <= 0 || side > kLongestInputSide)
          SettingReader::refuse("prior_sizes", "sides in pixels");
        sides.push_back(static_cast<float>(side));
      }
      settings_.per_cell.push_back(sides.size());
    }
    if (prior_sizes_.size() != settings_.strides.size()) {
      SettingReader::refuse("prior_sizes",
                            str("a list for each of the {} strides", settings_.strides.size()));
    }
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    const size_t anchors = decoder.anchors();
    OutputMatrix scores = output_matrix(outputs, 0);
    OutputMatrix boxes = output_matrix(outputs, 1);
    if (scores.columns == 4 && (boxes.columns != 4 || is_named_for_boxes(outputs.tensors[0])))
      std::swap(scores, boxes);
    if (outputs.tensors.size() != 2 || scores.rows != anchors || boxes.rows != anchors ||
        scores.columns < 2 || boxes.columns != 4) {
      decoder.misfit(
          str("scores [{0}, {1}, 1 + classes], boxes [{0}, {1}, 4]", outputs.batch, anchors));
    }
    if (settings_.logits) fail("the preset ultraface takes no logits; export its softmax too");
    decoder.found.classes = scores.columns - 1;
    for (size_t row = 0; row < anchors; ++row) {
      if (decoder.found.classes > 1 || decoder.may_count(scores.row(row)[1]))
        decoder.scan_row(row, scores.row(row) + 1);
    }
    const bool decoded = corners_are_decoded(boxes);
    const auto width = static_cast<float>(outputs.input.width);
    const auto height = static_cast<float>(outputs.input.height);
    decoder.emit([&](size_t row) {
      const float* v = boxes.row(row);
      if (decoded) return Xyxy{v[0] * width, v[1] * height, v[2] * width, v[3] * height};
      // Its priors are clamped to the input.
      const AnchorDecoder::Anchor a = decoder.anchor_at(row);
      const float across = std::min(prior_sizes_[a.level][a.place_in_cell], width);
      const float down = std::min(prior_sizes_[a.level][a.place_in_cell], height);
      const auto [centre, size] = variances_;
      return box_around(std::min(a.x * a.stride, width) + v[0] * centre * across,
                        std::min(a.y * a.stride, height) + v[1] * centre * down,
                        bounded_exp(v[2] * size) * across, bounded_exp(v[3] * size) * down);
    });
    return std::move(decoder.found);
  }

 private:
  // Decoded boxes are all the right way round, and spread over the input from 0 to 1.
  [[nodiscard]] bool corners_are_decoded(const OutputMatrix& boxes) const {
    if (settings_.boxes != AnchorSettings::kAuto)
      return settings_.boxes == AnchorSettings::kDecoded;
    double sum = 0;
    for (size_t row = 0; row < boxes.rows; ++row) {
      const float* v = boxes.row(row);
      if (v[2] < v[0] || v[3] < v[1]) return false;
      sum += v[0] + v[1];
    }
    return sum / static_cast<double>(boxes.rows) > 0.5;
  }

  AnchorSettings settings_;
  std::array<float, 2> variances_;
  std::vector<std::vector<float>> prior_sizes_;  // For each stride.
};

Resemblance resembles_ultraface(const Probe& probe) {
  const size_t priors =
      3 * grid_cells(probe.input, {8, 64}) + 2 * grid_cells(probe.input, {16, 32});
  const bool fits = probe.tensors.size() == 2 &&
                    output_matrix(probe, probe.find({"scores"})).rows == priors &&
                    output_matrix(probe, probe.find({"boxes"})).rows == priors;
  return fits ? Resemblance::kCertain : Resemblance::kNone;
}

}  // namespace

void add_ultraface_heads(std::vector<HeadSpec>& specs) {
  specs.push_back({.preset = "ultraface",
                   .defaults = {{"size", "320,240"},
                                {"fit", "stretch"},
                                {"mean", 127},
                                {"std", 128},
                                {"strides", "8,16,32,64"},
                                {"prior_sizes", "10,16,24/32,48/64,96/128,192,256"},
                                {"variances", "0.1,0.2"},
                                {"min_score", 0.7},
                                {"nms_iou", 0.3}},
                   .settings = {{"prior_sizes", SettingSpec::kText,
                                 "ultraface: the priors of each stride, as in 10,16/32,48"},
                                {"variances", SettingSpec::kNumbers,
                                 "ultraface: the factors of the centre and of the size"}},
                   .make = make_head<UltrafaceHead>,
                   .recognize = resembles_ultraface,
                   .released = true});
}

}  // namespace boresight::detail

#include "boresight/infer/anchors.h"

#include <limits>

#include "boresight/infer/kernels.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {

size_t grid_cells(ImageSize input, std::initializer_list<int> strides) {
  size_t cells = 0;
  for (const int s : strides)
    cells += ImageSize{(input.width + s - 1) / s, (input.height + s - 1) / s}.area();
  return cells;
}

bool is_named_for_boxes(const Tensor& output) {
  return std::ranges::any_of(std::array{"dis", "reg", "box"}, [&](const char* part) {
    return output.name.find(part) != std::string::npos;
  });
}

AnchorSettings::AnchorSettings(const SettingReader& settings)
    : preset(settings.text("preset")),
      strides(settings.integers("strides", 1, 1024)),
      per_cell(strides.size(), 1),
      boxes(settings.text("boxes") == "raw"       ? kRaw
            : settings.text("boxes") == "decoded" ? kDecoded
                                                  : kAuto),
      cell_offset(static_cast<float>(settings.number("cell_offset", 0, 1))),
      logits(settings.has("logits")),
      all_labels(settings.text("labels") == "all"),
      min_score(static_cast<float>(settings.number("min_score", 0, 1))) {}

AnchorDecoder::AnchorDecoder(const AnchorSettings& settings, const HeadOutputs& outputs)
    : settings_(settings), outputs_(outputs) {
  for (size_t i = 0; i < settings.strides.size(); ++i) {
    const size_t stride = settings.strides[i];
    const size_t across = (outputs.input.width + stride - 1) / stride;
    const size_t down = (outputs.input.height + stride - 1) / stride;
    const size_t count = across * down * settings.per_cell[i];
    levels_.push_back({anchors_, count, across, settings.per_cell[i], static_cast<float>(stride)});
    anchors_ += count;
  }
  const double least = settings.min_score;
  // For logits it is a little low, so that rounding loses none. The score is compared again.
  bar_ = !settings.logits ? settings.min_score
         : least > 0      ? static_cast<float>(std::log(least / (1 + 1e-6 - least)) - 1e-3)
                          : -std::numeric_limits<float>::infinity();
}

AnchorDecoder::Anchor AnchorDecoder::anchor_at(size_t index) const {
  size_t number = 0;
  while (index >= levels_[number].first + levels_[number].count) ++number;
  const Level& level = levels_[number];
  const size_t cell = (index - level.first) / level.per_cell;
  const size_t down = cell / level.across;
  return {static_cast<float>(cell % level.across) + settings_.cell_offset,
          static_cast<float>(down) + settings_.cell_offset, level.stride, number,
          (index - level.first) % level.per_cell};
}

void AnchorDecoder::misfit(const std::string& expected) const {
  std::vector<std::string> strides;
  for (const int stride : settings_.strides) strides.push_back(std::to_string(stride));
  fail(
      "the model does not fit the preset {}: it gives {}, where {} is expected for an input of "
      "{} x {} and the strides {}. Check `preset`, `strides` and `size`",
      settings_.preset, show_tensors(outputs_.tensors), expected, outputs_.input.width,
      outputs_.input.height, joined(strides));
}

float AnchorDecoder::probability(float output) const {
  if (std::isnan(output)) fail("the model gives NaN as a score; check its weights");
  if (settings_.logits) return 1 / (1 + std::exp(-output));
  // Quantized probabilities overshoot a little.
  if (output > 1.5F) {
    fail(
        "the model gives {} as a score, which is no probability. If it leaves out the sigmoid, "
        "pass `logits=True`",
        output);
  }
  return output;
}

const std::vector<size_t>& AnchorDecoder::places_that_may_count(std::span<const float> scores,
                                                                float factor) {
  places_.clear();
  const bool raise = !settings_.logits && factor > 0 && factor < 1;
  find_not_below(scores, raise ? bar_ / factor * 0.999F : bar_, places_);
  return places_;
}

void AnchorDecoder::emit(const std::function<Xyxy(size_t)>& box_of) {
  if (!std::ranges::is_sorted(hits_, {}, &Hit::anchor))
    std::ranges::stable_sort(hits_, {}, &Hit::anchor);
  for (auto start = hits_.begin(), end = start; start != hits_.end(); start = end) {
    end = std::find_if(start, hits_.end(), [&](const Hit& h) { return h.anchor != start->anchor; });
    const Xyxy box = box_of(start->anchor);
    const auto best = std::ranges::max_element(start, end, {}, &Hit::score);
    for (auto hit = start; hit != end; ++hit) {
      if (settings_.all_labels || hit == best)
        found.add(hit->anchor, box, hit->score, static_cast<float>(hit->label), 0);
    }
  }
  hits_.clear();
}

}  // namespace boresight::detail

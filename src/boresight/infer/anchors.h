// What the heads of dense detectors share: a grid of anchors for each stride, and class scores for
// each anchor.
#pragma once

#include <algorithm>

#include "boresight/infer/head.h"

namespace boresight::detail {

/// An untrained or badly quantized model must not overflow.
[[nodiscard]] inline float bounded_exp(float value) { return std::exp(std::min(value, 20.0F)); }

/// Whether an output's name says that it holds boxes, not scores.
[[nodiscard]] bool is_named_for_boxes(const Tensor& output);

/// The cells of grids with these strides over an input.
[[nodiscard]] size_t grid_cells(ImageSize input, std::initializer_list<int> strides = {8, 16, 32});

struct AnchorSettings {
  enum BoxCoding { kAuto, kRaw, kDecoded };

  explicit AnchorSettings(const SettingReader& settings);

  std::string preset;
  std::vector<int> strides;
  std::vector<size_t> per_cell;  ///< For each stride, the anchors in a cell. By default 1.
  BoxCoding boxes;
  float cell_offset;
  bool logits;
  bool all_labels;
  float min_score;
};

/// Collects one item's candidates: scan() finds the scores that count, and emit() gives them boxes.
class AnchorDecoder {
 public:
  /// The anchors of one stride: `first` on, row by row, `per_cell` in each cell.
  struct Level {
    size_t first, count, across, per_cell;
    float stride;
  };
  struct Anchor {
    float x, y;  ///< In cells.
    float stride;
    size_t level, place_in_cell;
  };

  AnchorDecoder(const AnchorSettings& settings, const HeadOutputs& outputs);

  Candidates found;

  [[nodiscard]] const std::vector<Level>& levels() const { return levels_; }
  [[nodiscard]] size_t anchors() const { return anchors_; }
  [[nodiscard]] Anchor anchor_at(size_t index) const;

  /// Throws InvalidInput with the outputs' shapes and the `expected` ones.
  [[noreturn]] void misfit(const std::string& expected) const;

  /// False only for an output that is sure to score below min_score.
  [[nodiscard]] bool may_count(float output) const { return !(output < bar_); }
  /// The score that an output stands for. Throws InvalidInput if it cannot be one.
  [[nodiscard]] float probability(float output) const;

  /// Notes each of `count` scores that is good enough once multiplied by `factor`.
  /// `anchor_and_label(i)` tells whose the i-th is.
  void scan(const float* scores, size_t count, float factor, const auto& anchor_and_label) {
    for (const size_t place : places_that_may_count({scores, count}, factor)) {
      const float score = factor * probability(scores[place]);
      const auto [anchor, label] = anchor_and_label(place);
      if (score >= settings_.min_score) hits_.push_back({anchor, static_cast<int>(label), score});
    }
  }
  /// One anchor's scores, for `found.classes` classes.
  void scan_row(size_t anchor, const float* scores, float factor = 1) {
    scan(scores, found.classes, factor, [&](size_t label) { return std::pair(anchor, label); });
  }

  /// Adds the scores noted since the last call to `found`, in order of anchor. `box_of` is
  /// called once for an anchor, just before its candidates are added.
  void emit(const std::function<Xyxy(size_t anchor)>& box_of);

 private:
  struct Hit {
    size_t anchor;
    int label;
    float score;
  };

  const std::vector<size_t>& places_that_may_count(std::span<const float> scores, float factor);

  const AnchorSettings& settings_;
  const HeadOutputs& outputs_;
  std::vector<Level> levels_;
  size_t anchors_ = 0;
  float bar_;  // The least output that can reach min_score.
  std::vector<size_t> places_;
  std::vector<Hit> hits_;
};

}  // namespace boresight::detail

#include "boresight/infer/decode.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "boresight/core/text.h"
#include "boresight/infer/kernels.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

using Xyxy = std::array<float, 4>;

// One item of an output. It has no rows if the output is of another form.
struct Sheet {
  const float* values = nullptr;
  size_t rows = 0;
  size_t columns = 0;

  [[nodiscard]] const float* row(size_t index) const { return values + index * columns; }
};

// The anchors of one stride: `first` on, row by row, `per_cell` in each cell.
struct Level {
  size_t first, count, across, per_cell;
  float stride;
};

struct Anchor {
  float x, y;  // In cells.
  float stride;
  size_t level, place_in_cell;
};

struct Hit {
  size_t anchor;
  int label;
  float score;
};

Xyxy around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

// An untrained or badly quantized model must not overflow.
float bounded_exp(float value) { return std::exp(std::min(value, 20.0F)); }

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

class OutputDecoder {
 public:
  OutputDecoder(const OutputConfig& config, std::span<const Tensor> outputs, size_t batch,
                size_t item, ImageSize input)
      : config_(config), outputs_(outputs), batch_(batch), item_(item), input_(input) {
    for (size_t i = 0; i < config.strides.size(); ++i) {
      const size_t stride = config.strides[i];
      const size_t across = (input.width + stride - 1) / stride;
      const size_t per_cell = config.prior_sizes.empty() ? 1 : config.prior_sizes[i].size();
      const size_t count = across * ((input.height + stride - 1) / stride) * per_cell;
      levels_.push_back({anchors_, count, across, per_cell, static_cast<float>(stride)});
      anchors_ += count;
    }
    const double least = config.min_score;
    // A little low for logits, where the score itself has the last word.
    bar_ = !config.logits ? config.min_score
           : least > 0    ? static_cast<float>(std::log(least / (1 + 1e-6 - least)) - 1e-3)
                          : -std::numeric_limits<float>::infinity();
  }

  Decoded run() && {
    switch (config_.layout) {
      case Layout::kYolox:
        yolox();
        break;
      case Layout::kNanodet:
        nanodet();
        break;
      case Layout::kUltraface:
        ultraface();
        break;
      case Layout::kYolov8:
        yolov8();
        break;
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] Sheet sheet(size_t output) const {
    if (output >= outputs_.size()) return {};
    const Tensor& tensor = outputs_[output];
    const size_t rank = tensor.shape.size();
    if (rank == 3 ? tensor.shape[0] != static_cast<int64_t>(batch_) : rank != 2 || batch_ != 1)
      return {};
    const size_t rows = tensor.shape[rank - 2];
    const size_t columns = tensor.shape[rank - 1];
    if (std::max(rows, columns) > INT32_MAX || tensor.values.size() != batch_ * rows * columns)
      return {};
    return {tensor.values.data() + item_ * rows * columns, rows, columns};
  }

  [[noreturn]] void misfit(const std::string& expected) const {
    std::vector<std::string> strides;
    for (const int stride : config_.strides) strides.push_back(std::to_string(stride));
    fail(
        "the model does not fit the preset {}: it gives {}, where {} is expected for an input of "
        "{} x {} and the strides {}. Check --preset, --strides and --size",
        config_.preset, show_tensors(outputs_), expected, input_.width, input_.height,
        joined(strides));
  }

  [[nodiscard]] Anchor anchor_at(size_t index) const {
    size_t number = 0;
    while (index >= levels_[number].first + levels_[number].count) ++number;
    const Level& level = levels_[number];
    const size_t cell = (index - level.first) / level.per_cell;
    const size_t down = cell / level.across;
    return {static_cast<float>(cell % level.across) + config_.cell_offset,
            static_cast<float>(down) + config_.cell_offset, level.stride, number,
            (index - level.first) % level.per_cell};
  }

  [[nodiscard]] float probability(float value) const {
    if (std::isnan(value)) fail("the model gives NaN as a score; check its weights");
    if (config_.logits) return 1 / (1 + std::exp(-value));
    // Quantized probabilities overshoot a little.
    if (value > 1.5F) {
      fail(
          "the model gives {} as a score, which is no probability. If it leaves out the sigmoid, "
          "pass --logits (logits=True)",
          value);
    }
    return value;
  }

  // Adds a hit for each of `count` scores that is good enough once multiplied by `factor`.
  void scan(const float* scores, size_t count, float factor, const auto& anchor_and_label) {
    places_.clear();
    const bool raise = !config_.logits && factor > 0 && factor < 1;
    find_not_below({scores, count}, raise ? bar_ / factor * 0.999F : bar_, places_);
    for (const size_t place : places_) {
      const float score = factor * probability(scores[place]);
      const auto [anchor, label] = anchor_and_label(place);
      if (score >= config_.min_score) hits_.push_back({anchor, static_cast<int>(label), score});
    }
  }

  void scan_row(size_t anchor, const float* scores, float factor = 1) {
    scan(scores, result_.classes, factor, [&](size_t label) { return std::pair(anchor, label); });
  }

  // Turns the hits, which must be in order of anchor, into candidates.
  void emit(const auto& box_of) {
    for (auto start = hits_.begin(), end = start; start != hits_.end(); start = end) {
      end =
          std::find_if(start, hits_.end(), [&](const Hit& h) { return h.anchor != start->anchor; });
      const Xyxy box = box_of(start->anchor);
      if (!std::ranges::all_of(box, [](float v) { return std::abs(v) < 1e18F; }))
        fail("the model gives a box that is not finite; check its weights");
      if (box[2] < box[0] || box[3] < box[1]) continue;
      const auto best = std::ranges::max_element(start, end, {}, &Hit::score);
      for (auto hit = start; hit != end; ++hit) {
        if (config_.all_labels || hit == best)
          result_.candidates.push_back({box, hit->score, hit->label});
      }
    }
    hits_.clear();
  }

  // Raw centres are offsets of about a cell. Decoded ones spread over the input.
  [[nodiscard]] bool centres_are_decoded(const Sheet& all) const {
    if (config_.boxes != BoxCoding::kAuto) return config_.boxes == BoxCoding::kDecoded;
    double sum = 0;
    double count = 0;
    for (size_t row = 0; row < all.rows; row += all.rows / 200 + 1, ++count)
      sum += all.row(row)[0] + all.row(row)[1];
    return sum / count > (input_.width + input_.height) / 5.0;
  }

  void yolox() {
    const Sheet all = sheet(0);
    const bool any_count = config_.boxes == BoxCoding::kDecoded && all.rows > 0 &&
                           (all.columns != anchors_ || all.rows == anchors_);
    if ((all.rows != anchors_ && !any_count) || all.columns < 6 || outputs_.size() != 1)
      misfit(str("[{}, {}, 5 + classes]", batch_, anchors_));
    result_.classes = all.columns - 5;
    for (size_t row = 0; row < all.rows; ++row) {
      const float* values = all.row(row);
      if (!(values[4] < bar_)) scan_row(row, values + 5, probability(values[4]));
    }
    const bool decoded = centres_are_decoded(all);
    emit([&](size_t row) {
      const float* v = all.row(row);
      if (decoded) return around(v[0], v[1], v[2], v[3]);
      const Anchor a = anchor_at(row);
      return around((v[0] + a.x) * a.stride, (v[1] + a.y) * a.stride, bounded_exp(v[2]) * a.stride,
                    bounded_exp(v[3]) * a.stride);
    });
  }

  void yolov8() {
    const Sheet all = sheet(0);
    if (all.columns != anchors_ || all.rows < 5 || outputs_.size() != 1)
      misfit(str("[{}, 4 + classes, {}]", batch_, anchors_));
    result_.classes = all.rows - 4;
    scan(all.row(4), result_.classes * anchors_, 1,
         [&](size_t place) { return std::pair(place % anchors_, place / anchors_); });
    std::ranges::stable_sort(hits_, {}, &Hit::anchor);
    emit([&](size_t i) {
      return around(all.row(0)[i], all.row(1)[i], all.row(2)[i], all.row(3)[i]);
    });
  }

  // `first` is the anchor of the sheets' first row.
  void emit_distances(size_t first, const Sheet& sides, size_t skip, size_t bins) {
    emit([&](size_t row) {
      const Anchor a = anchor_at(first + row);
      const auto side = [&](size_t i) {
        return expected_bin(sides.row(row) + skip + i * bins, bins);
      };
      return Xyxy{(a.x - side(0)) * a.stride, (a.y - side(1)) * a.stride,
                  (a.x + side(2)) * a.stride, (a.y + side(3)) * a.stride};
    });
  }

  [[noreturn]] void nanodet_misfit() const {
    std::vector<std::string> counts;
    for (const Level& level : levels_) counts.push_back(std::to_string(level.count));
    if (config_.bins > 0) misfit(str("[{}, {}, classes + {}]", batch_, anchors_, 4 * config_.bins));
    misfit(
        str("a pair of [{0}, A, classes] and [{0}, A, 4 x bins] for each A of {1} (or with --bins, "
            "one output)",
            batch_, joined(counts)));
  }

  [[nodiscard]] bool is_named_for_boxes(size_t output) const {
    return std::ranges::any_of(std::array{"dis", "reg", "box"}, [&](const char* part) {
      return outputs_[output].name.find(part) != std::string::npos;
    });
  }

  void nanodet() {
    if (config_.bins > 0) {  // Its shape alone would not tell it from a YOLOX.
      const Sheet all = sheet(0);
      const size_t bins = config_.bins;
      if (all.rows != anchors_ || all.columns <= 4 * bins || outputs_.size() != 1) nanodet_misfit();
      result_.classes = all.columns - 4 * bins;
      for (size_t row = 0; row < all.rows; ++row) scan_row(row, all.row(row));
      return emit_distances(0, all, result_.classes, bins);
    }
    if (outputs_.size() != 2 * levels_.size()) nanodet_misfit();
    for (const Level& level : levels_) {
      std::vector<size_t> pair;
      for (size_t output = 0; output < outputs_.size(); ++output) {
        if (sheet(output).rows == level.count) pair.push_back(output);
      }
      if (pair.size() != 2) nanodet_misfit();
      if (is_named_for_boxes(pair[0]) && !is_named_for_boxes(pair[1])) std::swap(pair[0], pair[1]);
      const Sheet scores = sheet(pair[0]);
      const Sheet sides = sheet(pair[1]);
      const size_t classes = scores.columns;
      if (level.first == 0) result_.classes = classes;
      if (classes == 0 || classes != result_.classes || sides.columns == 0 ||
          sides.columns % 4 != 0)
        nanodet_misfit();
      scan(scores.values, scores.rows * classes, 1,
           [&](size_t place) { return std::pair(place / classes, place % classes); });
      emit_distances(level.first, sides, 0, sides.columns / 4);
    }
  }

  // Decoded boxes are all the right way round, and spread over the input from 0 to 1.
  [[nodiscard]] bool corners_are_decoded(const Sheet& boxes) const {
    if (config_.boxes != BoxCoding::kAuto) return config_.boxes == BoxCoding::kDecoded;
    double sum = 0;
    for (size_t row = 0; row < boxes.rows; ++row) {
      const float* v = boxes.row(row);
      if (v[2] < v[0] || v[3] < v[1]) return false;
      sum += v[0] + v[1];
    }
    return sum / static_cast<double>(boxes.rows) > 0.5;
  }

  void ultraface() {
    Sheet scores = sheet(0);
    Sheet boxes = sheet(1);
    if (scores.columns == 4 && (boxes.columns != 4 || is_named_for_boxes(0)))
      std::swap(scores, boxes);
    if (outputs_.size() != 2 || scores.rows != anchors_ || boxes.rows != anchors_ ||
        scores.columns < 2 || boxes.columns != 4)
      misfit(str("scores [{0}, {1}, 1 + classes], boxes [{0}, {1}, 4]", batch_, anchors_));
    if (config_.logits) fail("the preset ultraface takes no logits; export its softmax too");
    result_.classes = scores.columns - 1;  // The first is the background.
    for (size_t row = 0; row < anchors_; ++row) {
      if (result_.classes > 1 || !(scores.row(row)[1] < bar_)) scan_row(row, scores.row(row) + 1);
    }
    const bool decoded = corners_are_decoded(boxes);
    const auto width = static_cast<float>(input_.width);
    const auto height = static_cast<float>(input_.height);
    emit([&](size_t row) {
      const float* v = boxes.row(row);
      if (decoded) return Xyxy{v[0] * width, v[1] * height, v[2] * width, v[3] * height};
      // Its priors are clamped to the input.
      const Anchor a = anchor_at(row);
      const float across = std::min(config_.prior_sizes[a.level][a.place_in_cell], width);
      const float down = std::min(config_.prior_sizes[a.level][a.place_in_cell], height);
      const auto [centre, size] = config_.variances;
      return around(std::min(a.x * a.stride, width) + v[0] * centre * across,
                    std::min(a.y * a.stride, height) + v[1] * centre * down,
                    bounded_exp(v[2] * size) * across, bounded_exp(v[3] * size) * down);
    });
  }

  const OutputConfig& config_;
  std::span<const Tensor> outputs_;
  size_t batch_;
  size_t item_;
  ImageSize input_;
  std::vector<Level> levels_;
  size_t anchors_ = 0;
  float bar_;  // The least output that can reach min_score.
  std::vector<size_t> places_;
  std::vector<Hit> hits_;
  Decoded result_;
};

}  // namespace

Decoded decode_outputs(const OutputConfig& config, std::span<const Tensor> outputs, size_t batch,
                       size_t item, ImageSize input) {
  return OutputDecoder(config, outputs, batch, item, input).run();
}

}  // namespace boresight::detail

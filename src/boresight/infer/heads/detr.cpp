// The DETR family, in which each query is one object and no NMS is needed. It gives one of:
// - logits [queries, classes] and boxes [queries, 4], as centres and sizes in fractions of the
//   input. DETR's logits are under a softmax whose last class means no object; the others' are
//   under a sigmoid.
// - labels, boxes and scores, with corners in pixels: RT-DETR's and D-FINE's own exports.
// - one output of such fractions, with a score and a class or with every class's score, as
//   Ultralytics' RT-DETR does.
#include <algorithm>

#include "boresight/infer/head.h"

namespace boresight::detail {
namespace {

struct Queries {
  OutputMatrix logits, boxes;
};

// It has no rows if the outputs are of another form.
Queries queries_in(const HeadOutputs& outputs) {
  size_t logits = outputs.find({"logits", "pred_logits", "labels"});
  size_t boxes = outputs.find({"pred_boxes", "dets", "boxes"});
  if (outputs.tensors.size() == 2 && std::max(logits, boxes) == 2) {
    boxes = output_matrix(outputs, 1).columns == 4 ? 1 : 0;
    logits = 1 - boxes;
  }
  const Queries found{output_matrix(outputs, logits), output_matrix(outputs, boxes)};
  const bool fits = found.boxes.columns == 4 && found.logits.columns > 0 &&
                    found.logits.rows == found.boxes.rows &&
                    outputs.tensors[logits].shape.size() == 3;
  return fits ? found : Queries();
}

bool has_final_detections(const HeadOutputs& outputs) {
  const size_t labels = outputs.find({"labels"});
  const size_t scores = outputs.find({"scores"});
  const OutputMatrix boxes = output_matrix(outputs, outputs.find({"boxes"}));
  const auto listed = [&](size_t i) {
    return i < outputs.tensors.size() &&
           has_shape(outputs.tensors[i],
                     {static_cast<int64_t>(outputs.batch), static_cast<int64_t>(boxes.rows)});
  };
  return boxes.columns == 4 && listed(labels) && listed(scores);
}

class DetrHead : public Head {
 public:
  DetrHead(const SettingReader& settings, bool softmax)
      : preset_(settings.text("preset")),
        softmax_(softmax),
        all_labels_(settings.text("labels") == "all"),
        min_score_(static_cast<float>(settings.number("min_score", 0, 1))) {}

  [[nodiscard]] InputMaker maker_of(const TensorInfo& input) const override {
    return usual_input_maker(input);
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    if (!softmax_ && has_final_detections(outputs)) return read_final(outputs);
    if (!softmax_ && outputs.tensors.size() == 1) return read_joined(outputs);
    const auto [logits, boxes] = queries_in(outputs);
    if (logits.columns < (softmax_ ? 2U : 1U)) misfit(outputs);
    Candidates found{.classes = logits.columns - (softmax_ ? 1 : 0)};
    std::vector<float> scores(logits.columns);
    for (size_t query = 0; query < logits.rows; ++query) {
      const std::span<const float> given(logits.row(query), logits.columns);
      const float peak = std::ranges::max(given);
      float total = 0;
      for (size_t k = 0; k < given.size(); ++k)
        total += scores[k] = softmax_ ? std::exp(given[k] - peak) : 1 / (1 + std::exp(-given[k]));
      if (std::isnan(total)) fail("the model gives NaN as a score; check its weights");
      for (float& score : scores) score /= softmax_ ? total : 1;
      add_classes(query, in_pixels(boxes.row(query), outputs.input), scores.data(), found);
    }
    return found;
  }

 private:
  [[noreturn]] void misfit(const HeadOutputs& outputs) const {
    outputs.misfit(preset_, str("logits [{0}, queries, classes{1}], pred_boxes [{0}, queries, 4]",
                                outputs.batch, softmax_ ? " + 1" : ""));
  }

  [[nodiscard]] Xyxy in_pixels(const float* box, ImageSize input) const {
    if (std::ranges::any_of(box, box + 4, [](float v) { return std::abs(v) > 2; })) {
      fail(
          "the preset {} takes boxes as fractions of the input, but the model gives [{:g}, {:g}, "
          "{:g}, {:g}]; check `preset`",
          preset_, box[0], box[1], box[2], box[3]);
    }
    const auto width = static_cast<float>(input.width);
    const auto height = static_cast<float>(input.height);
    return box_around(box[0] * width, box[1] * height, box[2] * width, box[3] * height);
  }

  void add_classes(size_t query, const Xyxy& box, const float* scores, Candidates& found) const {
    const size_t best = std::max_element(scores, scores + found.classes) - scores;
    for (size_t k = 0; k < found.classes; ++k) {
      if (all_labels_ || k == best)
        found.add(query, box, scores[k], static_cast<float>(k), min_score_);
    }
  }

  [[nodiscard]] Candidates read_final(const HeadOutputs& outputs) const {
    const OutputMatrix boxes = output_matrix(outputs, outputs.find({"boxes"}));
    const auto list = [&](const char* name) {
      return outputs.tensors[outputs.find({name})].values.subspan(outputs.item * boxes.rows);
    };
    const std::span<const float> scores = list("scores");
    const std::span<const float> labels = list("labels");
    Candidates found;
    for (size_t i = 0; i < boxes.rows; ++i) {
      const float* v = boxes.row(i);
      found.add(i, {v[0], v[1], v[2], v[3]}, scores[i], labels[i], min_score_);
    }
    return found;
  }

  [[nodiscard]] Candidates read_joined(const HeadOutputs& outputs) const {
    const OutputMatrix all = output_matrix(outputs, 0);
    if (all.columns < 5) misfit(outputs);
    // Six columns may also be the scores of two classes, but those are not whole numbers.
    bool labelled = all.columns == 6;
    for (size_t i = 0; labelled && i < all.rows; ++i)
      labelled = all.row(i)[5] == std::floor(all.row(i)[5]);
    Candidates found{.classes = labelled ? 0 : all.columns - 4};
    for (size_t i = 0; i < all.rows; ++i) {
      const float* v = all.row(i);
      if (labelled) {
        found.add(i, in_pixels(v, outputs.input), v[4], v[5], min_score_);
      } else {
        add_classes(i, in_pixels(v, outputs.input), v + 4, found);
      }
    }
    return found;
  }

  std::string preset_;
  bool softmax_;
  bool all_labels_;
  float min_score_;
};

// Logits do not show whether they are for a softmax, nor how the image is normalized. Only the
// published COCO models' sizes do, and the names of an export that one project alone uses.
Resemblance resembles_detr(const Probe& probe, std::string_view preset) {
  if (has_final_detections(probe) && preset == "rt-detr")
    return probe.has_input("orig_target_sizes") ? Resemblance::kCertain : Resemblance::kPossible;
  const OutputMatrix logits = queries_in(probe).logits;
  if (logits.rows == 0 || logits.rows > 1000) {
    const OutputMatrix all = output_matrix(probe, 0);
    const bool joined =
        preset == "rt-detr" && probe.tensors.size() == 1 && all.rows == 300 && all.columns > 4;
    return joined ? Resemblance::kPossible : Resemblance::kNone;
  }
  const size_t count = probe.tensors.size();
  const bool certain = probe.find({"dets"}) < count && probe.find({"labels"}) < count
                           ? preset == "rf-detr"
                       : logits.rows == 100 && logits.columns == kCocoIdCount + 1
                           ? preset == "detr"
                           : logits.rows == 300 && logits.columns == 80 && preset == "rt-detr";
  return certain ? Resemblance::kCertain : Resemblance::kPossible;
}

HeadSpec detr_spec(const char* preset, Settings defaults) {
  const bool softmax = preset == std::string_view("detr");
  defaults.insert({{"size", "800,1333"},
                   {"fit", "shortest"},
                   {"resize", "antialiased"},
                   {"mean", "123.675,116.28,103.53"},
                   {"std", "58.395,57.12,57.375"},
                   {"labels", softmax ? "best" : "all"},
                   {"nms", "none"}});
  return {.preset = preset,
          .defaults = defaults,
          .make =
              [softmax](const SettingReader& settings) {
                return std::make_unique<DetrHead>(settings, softmax);
              },
          .recognize = [preset](const Probe& probe) { return resembles_detr(probe, preset); },
          .survey =
              [softmax](const Probe& probe, ModelFacts& facts) {
                const size_t columns = queries_in(probe).logits.columns;
                if (columns > 0 && facts.classes == 0) facts.classes = columns - (softmax ? 1 : 0);
                facts.labels_are_ids = facts.classes == kCocoIdCount;
              },
          .validation = {{"min_score", 0}}};
}

}  // namespace

void add_detr_heads(std::vector<HeadSpec>& specs) {
  specs.push_back(detr_spec("detr", {}));
  specs.push_back(detr_spec("deformable-detr", {{"max_detections", 100}}));
  specs.push_back(
      detr_spec("rf-detr", {{"size", 560}, {"fit", "stretch"}, {"max_detections", 300}}));
  specs.push_back(detr_spec(
      "rt-detr",
      {{"size", 640}, {"fit", "stretch"}, {"mean", 0}, {"std", 255}, {"max_detections", 300}}));
}

}  // namespace boresight::detail

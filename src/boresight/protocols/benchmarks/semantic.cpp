// Semantic segmentation over the pooled pixels of a set, as scored by MMSegmentation's IoUMetric.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/map_protocol.h"
#include "boresight/protocols/registry.h"
#include "boresight/segmentation/overlaps.h"

namespace boresight::detail {
namespace {

// An image's cells of the confusion matrix, without the ignored truth.
using PixelCounts = MapRecords<Overlap>;
// In those: the ignored label was predicted. It is a miss, and false for no class.
constexpr int32_t kNoClass = -1;
constexpr size_t kMaxConfusionClasses = 1024;

struct ClassPixels {
  uint64_t both = 0;
  uint64_t predicted = 0;
  uint64_t truth = 0;
};

class SemanticProtocol : public ClassMapProtocol {
 public:
  explicit SemanticProtocol(const Settings& settings)
      : ClassMapProtocol(settings),
        ignored_(whole_setting(settings, "ignore_label", 255, -INT32_MAX, INT32_MAX)),
        reduces_zero_(setting<bool>(settings, "reduce_zero_label")) {}

  [[nodiscard]] std::optional<int32_t> class_of(int32_t label, bool is_truth) const final {
    if (!is_truth) return is_scored(label) ? std::optional(label) : std::nullopt;
    if (label == ignored_ || (reduces_zero_ && label == 0)) return std::nullopt;
    return reduces_zero_ && label > 0 ? label - 1 : label;
  }

  void score(const MapPair& pair, const Truth& /*truth*/, size_t /*threads*/,
             ImageMatches& out) const override {
    const std::vector<Overlap> overlaps = count_overlaps(pair.truth, pair.predicted);
    const auto state = std::make_shared<PixelCounts>();
    state->truth_digest = digest_of_truth(overlaps);
    state->records.reserve(overlaps.size());
    for (const auto& [truth, predicted, pixels] : overlaps) {
      if (predicted != ignored_ && !is_class(predicted))
        fail_label(pair.predicted, predicted, "check `classes`, and number them from 0");
      const std::optional<int32_t> label = class_of(truth, true);
      if (!label) continue;
      if (!is_class(*label)) {
        fail_label(pair.truth, truth,
                   truth == classes() ? "if 0 means unlabelled, as in ADE20K, give "
                                        "`reduce_zero_label=True`"
                                      : "check `classes`, or give it as `ignore_label`");
      }
      state->records.push_back({*label, class_of(predicted, false).value_or(kNoClass), pixels});
    }
    out.state = state;
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& /*catalog*/) const override {
    return PixelCounts::read(in, [&](const Overlap& cell) {
      return is_class(cell.truth) && (cell.predicted == kNoClass || is_class(cell.predicted));
    });
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const std::vector<ClassPixels> totals = totals_of(summary);
    Scores scores;
    ClassPixels all;
    for (int32_t label = 0; label < std::ssize(totals); ++label) {
      const ClassPixels& own = totals[label];
      if (!is_chosen(label) || !is_scored(label) ||
          (classes() == 0 && own.truth + own.predicted == 0))
        continue;
      const auto both = static_cast<double>(own.both);
      const auto predicted = static_cast<double>(own.predicted);
      const auto truth = static_cast<double>(own.truth);
      scores.per_class.push_back({label,
                                  std::to_string(label),
                                  {{"IoU", share_of(both, predicted + truth - both)},
                                   {"Dice", share_of(2 * both, predicted + truth)},
                                   {"Acc", share_of(both, truth)},
                                   {"Precision", share_of(both, predicted)}}});
      all.both += own.both;
      all.truth += own.truth;
    }
    scores.metrics = {
        {"mIoU", mean_over_classes(scores.per_class, 0)},
        {"mDice", mean_over_classes(scores.per_class, 1)},
        {"mAcc", mean_over_classes(scores.per_class, 2)},
        {"aAcc", share_of(static_cast<double>(all.both), static_cast<double>(all.truth))}};
    return scores;
  }

  void describe(const Summary& summary, Scores& scores) const override {
    scores.table = metrics_table(scores.metrics);
    const std::vector<ClassPixels> totals = totals_of(summary);
    const size_t count = totals.size();
    if (count > kMaxConfusionClasses) {
      scores.warnings.push_back(
          str("There is no confusion matrix for more than {} classes.", kMaxConfusionClasses));
    } else {
      const auto cells = std::make_shared<std::vector<double>>(count * count);
      for (const ImageMatches* image : summary.images) {
        for (const auto& [truth, predicted, pixels] : PixelCounts::of(*image)) {
          if (predicted != kNoClass)  // Exact, up to 2^53 pixels.
            (*cells)[truth * count + predicted] += static_cast<double>(pixels);
        }
      }
      scores.confusion = {{count, count}, *cells, cells};
    }
    if (classes() == 0 && count > 0) {
      scores.warnings.push_back(
          str("The classes are taken to be 0 to {}, with {} ignored. Give `classes`, so that a "
              "stray label is an error.",
              count - 1, ignored_));
    }
    std::vector<int32_t> only_predicted;
    ClassPixels all;
    for (int32_t label = 0; label < std::ssize(totals); ++label) {
      if (totals[label].truth == 0 && totals[label].predicted > 0 && is_chosen(label))
        only_predicted.push_back(label);
      all.truth += totals[label].truth;
      all.predicted += totals[label].predicted;
    }
    if (!only_predicted.empty()) {
      scores.warnings.push_back(
          str("{} predicted but never true, such as {}. As in MMSegmentation, each is a 0 in mIoU "
              "and mDice, and is left out of mAcc.",
              counted(only_predicted.size(), "class is", "classes are"), only_predicted[0]));
    }
    if (all.truth > all.predicted) {
      scores.warnings.push_back(
          str("{} predicted as the ignored label, {}. Each is a miss, and false for no class.",
              counted(all.truth - all.predicted, "labelled pixel is", "labelled pixels are"),
              ignored_));
    }
    if (count > 0 && totals[0].truth == all.truth && all.truth > 0 && classes() != 1 &&
        ignored_ == 255) {
      scores.warnings.emplace_back(
          "Every true pixel that counts is 0. If these are masks of 0 and 255, give "
          "`ignore_label=-1` and `classes=256`.");
    }
  }

 private:
  // Once the true labels are lowered, the ignored one no longer stands for a class.
  [[nodiscard]] bool is_scored(int32_t label) const {
    return label != ignored_ || (reduces_zero_ && (classes() > 0 ? label < classes() : label == 0));
  }

  [[nodiscard]] std::vector<ClassPixels> totals_of(const Summary& summary) const {
    std::vector<ClassPixels> totals(classes());
    for (const ImageMatches* image : summary.images) {
      for (const auto& [truth, predicted, pixels] : PixelCounts::of(*image)) {
        if (const int32_t top = std::max(truth, predicted); top >= std::ssize(totals))
          totals.resize(top + 1);
        totals[truth].truth += pixels;
        if (predicted == truth) totals[truth].both += pixels;
        if (predicted != kNoClass) totals[predicted].predicted += pixels;
      }
    }
    return totals;
  }

  int32_t ignored_;
  bool reduces_zero_;
};

}  // namespace

void add_semantic_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back(
      {"semantic",
       ClassMapProtocol::settings_with(
           {{"ignore_label", SettingSpec::kNumber,
             "True pixels with this label are left out (default: 255)"},
            {"reduce_zero_label", SettingSpec::kFlag,
             "A true 0 is ignored and the other true labels are 1 too high, as in "
             "ADE20K"}}),
       [](const Settings& given) { return std::make_unique<SemanticProtocol>(given); }});
}

}  // namespace boresight::detail

// DOTA's task 1, as scored by its devkit: Pascal VOC 2007's AP on rotated boxes.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/geometry/devkit_iou.h"
#include "boresight/metrics/greedy_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

// The last came with version 1.5.
constexpr std::array<std::string_view, 16> kDotaClasses = {"plane",
                                                           "baseball-diamond",
                                                           "bridge",
                                                           "ground-track-field",
                                                           "small-vehicle",
                                                           "large-vehicle",
                                                           "ship",
                                                           "tennis-court",
                                                           "basketball-court",
                                                           "storage-tank",
                                                           "soccer-ball-field",
                                                           "roundabout",
                                                           "harbor",
                                                           "swimming-pool",
                                                           "helicopter",
                                                           "container-crane"};

// The devkit's rounding decides the pairs that lie on the threshold, and so shapes its numbers.
class DevkitSimilarity : public Similarity {
 public:
  DevkitSimilarity(const Table& truth, double threshold)
      : truth_(truth), exact_(quad_similarity(truth)), threshold_(threshold) {}

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    const size_t first = pairs.size();
    exact_->find(image, detections, objects, floor, pairs);
    for (Pair& pair : std::span(pairs).subspan(first)) {
      if (std::abs(pair.similarity - threshold_) > 1e-6) continue;
      const double iou = devkit_iou(truth_.quad[objects[pair.object]],
                                    image.found.quad[detections[pair.detection]]);
      if (std::isfinite(iou)) pair.similarity = iou;
    }
  }

 private:
  const Table& truth_;
  std::unique_ptr<Similarity> exact_;
  double threshold_;
};

const ShapeKind& rotated_box_kind() {
  const Settings settings = {{"iou_type", "obb"}};
  return shape_kind(settings);
}

class DotaProtocol : public Protocol {
 public:
  DotaProtocol(const Settings& settings, bool version_1_5)
      : settings_(settings),
        kind_(rotated_box_kind()),
        classes_(std::span(kDotaClasses).first(version_1_5 ? 16 : 15)),
        rule_{.thresholds = {iou_threshold_from(settings)},
              .strictly_above = true,
              .ignored_flags = static_cast<uint8_t>(kCrowd | (version_1_5 ? 0 : kIgnore))} {}

  [[nodiscard]] Traits traits() const override { return {}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    return read_any_truth(path, reading(threads));
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    return read_any_results(path, &truth.table, reading(threads));
  }

  void prepare_truth(Table& truth) override {
    keep_image_set(truth, settings_);
    kind_.prepare(truth, Side::kTruth);
    if (truth.numbered_by_name) list_official_classes(truth);
  }

  void prepare_detections(Table& found) const override { kind_.prepare(found, Side::kDetections); }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    return kind_.check(truth.scored(), settings_);
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<GreedyMatcher>(
        truth, rule_, std::make_unique<DevkitSimilarity>(truth.table, rule_.thresholds[0]));
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    Scores scores = mean_ap_scores(summary, eleven_point_ap);
    const std::optional<double> of_those_present = scores.metrics[0].value;
    if (!of_those_present) return scores;
    double sum = 0;
    std::vector<std::string> absent;
    for (ClassScores& row : scores.per_class) {
      if (!row.metrics[0].value) absent.push_back(printable(row.name));
      sum += *(row.metrics[0].value = row.metrics[0].value.value_or(0));
    }
    scores.metrics[0].value = sum / static_cast<double>(scores.per_class.size());
    scores.table = metrics_table(scores.metrics);
    if (!absent.empty()) {
      scores.warnings.push_back(str(
          "{} of {} have no object to find, such as {}. As in the devkit each counts as 0; over "
          "the others, mAP is {:.4f}. Choose the classes with `category_ids`.",
          absent.size(), counted(scores.per_class.size(), "class", "classes"), absent[0],
          *of_those_present));
    }
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe = mean_ap_recipe(eleven_point_ap, rule_.thresholds[0]);
    recipe.absent_is_zero = true;
    return recipe;
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return kind_.similarity(truth.table, settings_);
  }

 private:
  [[nodiscard]] AnyReading reading(size_t threads) const {
    AnyReading reading = reading_from(settings_);
    reading.coco = reading_for(kind_, threads);
    return reading;
  }

  // Label files list no classes. Those that name several of DOTA's and no other are taken for DOTA
  // itself, whose mean is over the devkit's list. (Sets of ships alone use the same format.)
  void list_official_classes(Table& truth) const {
    const auto is_official = [](const CategoryInfo& category) {
      return std::ranges::count(kDotaClasses, category.name) > 0;
    };
    if (truth.categories.size() < 2 || !std::ranges::all_of(truth.categories, is_official)) return;
    // The labels' own classes are numbered from 1.
    size_t last_id = truth.categories.size();
    for (const std::string_view name : classes_) {
      if (std::ranges::count(truth.categories, name, &CategoryInfo::name) == 0)
        truth.list_category(++last_id).name = name;
    }
    const auto crane =
        std::ranges::find(truth.categories, kDotaClasses.back(), &CategoryInfo::name);
    if (classes_.size() == kDotaClasses.size() || crane == truth.categories.end()) return;
    const Id dropped = truth.category_ids[crane - truth.categories.begin()];
    truth.rename_categories(
        [&](const Id& id) { return id == dropped ? std::nullopt : std::optional(id); });
    truth.warnings.push_back(
        str("{}: container-crane is a class of DOTA 1.5, and is not scored. For that version, pass "
            "`protocol=\"dota-1.5\"`.",
            truth.source));
  }

  Settings settings_;
  const ShapeKind& kind_;
  std::span<const std::string_view> classes_;
  GreedyRule rule_;
};

}  // namespace

void add_dota_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = {image_set_setting(), iou_threshold_setting()};
  for (const SettingSpec& spec : file_settings()) settings.push_back(spec);
  for (const bool version_1_5 : {false, true}) {
    specs.push_back(
        {version_1_5 ? "dota-1.5" : "dota", settings, [version_1_5](const Settings& given) {
           return std::make_unique<DotaProtocol>(given, version_1_5);
         }});
  }
}

}  // namespace boresight::detail

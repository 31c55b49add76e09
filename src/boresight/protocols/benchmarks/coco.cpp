// COCO's rules, for every kind of shape, as in pycocotools 2.0.11.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/metrics/grid_matcher.h"
#include "boresight/metrics/grid_summary.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/grid_settings.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum CocoNote { kAreaFromBox, kMaskFromBox };

// Counts where mask results were not quite masks.
class CocoMaskMatcher : public GridMatcher {
 public:
  using GridMatcher::GridMatcher;

  void match(const ImageInput& image, MatchesBuilder& out) override {
    GridMatcher::match(image, out);
    for (const uint32_t row : image.rows) {
      if (!image.found.has_mask(row)) {
        ++out.profile.notes[kMaskFromBox];
      } else if (image.found.area.empty()) {
        ++out.profile.notes[kAreaFromBox];
      }
    }
  }
};

// COCO's table has one form for poses, and one for every other shape.
struct CocoLayout {
  std::vector<uint32_t> caps;  // The last is the one that stats[0] looks for.
  std::vector<const char*> sizes;
  bool recall_by_cap;  // AR1, AR10 and AR100; or else AR, AR50 and AR75.

  static CocoLayout of(const ShapeKind& kind) {
    if (kind.column == ShapeColumn::kKeypoints) return {{20}, {"medium", "large"}, false};
    return {{1, 10, 100}, {"small", "medium", "large"}, true};
  }
};

class CocoProtocol : public Protocol {
 public:
  explicit CocoProtocol(const Settings& settings)
      : settings_(settings),
        kind_(shape_kind(settings)),
        layout_(CocoLayout::of(kind_)),
        honour_ignore_(setting<bool>(settings, "honour_ignore")),
        mask_area_(setting<bool>(settings, "mask_area")),
        reading_(reading_from(settings)) {
    grid_.caps = layout_.caps;
    std::erase_if(grid_.ranges, [&](const AreaRange& range) {
      return range.name != "all" &&
             std::count(layout_.sizes.begin(), layout_.sizes.end(), range.name) == 0;
    });
    grid_.class_agnostic = setting<bool>(settings, "class_agnostic");
    grid_ = grid_from(settings, grid_);
  }

  [[nodiscard]] Traits traits() const override {
    return {.lanes = grid_.lanes(),
            .takes_classless = grid_.class_agnostic,
            .area_from_masks = mask_area_};
  }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    AnyReading reading = reading_;
    reading.coco = reading_for(kind_, threads);
    return read_any_truth(path, reading);
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    AnyReading reading = reading_;
    reading.coco = reading_for(kind_, threads, mask_area_);
    return read_any_results(path, &truth.table, reading);
  }

  [[nodiscard]] bool stream_detections(const std::filesystem::path& path, const Truth& truth,
                                       size_t threads,
                                       const std::function<void(Table&)>& take) const override {
    return stream_any_results(path, truth.table, reading_for(kind_, threads, mask_area_), take);
  }

  void prepare_truth(Table& truth) override { kind_.prepare(truth, Side::kTruth); }
  void prepare_detections(Table& found) const override { kind_.prepare(found, Side::kDetections); }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    std::vector<std::string> warnings = kind_.check(truth.scored(), settings_);
    warn_about_cap(truth, grid_.caps.back(), !grid_.class_agnostic, warnings);
    const size_t marked =
        std::count_if(truth.table.flags.begin(), truth.table.flags.end(),
                      [](uint8_t flags) { return (flags & (kIgnore | kCrowd)) == kIgnore; });
    if (marked > 0 && !honour_ignore_) {
      warnings.push_back(
          str("{}: ignore (or difficult) is set on {}, and has no effect, as in pycocotools. Pass "
              "`honour_ignore=True` to leave them out.",
              truth.table.source, counted(marked, "object")));
    }
    return warnings;
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    const uint8_t ignored = kCrowd | (honour_ignore_ ? kIgnore : 0) | kind_.unlabelled_flags;
    std::unique_ptr<Similarity> measure = kind_.similarity(truth.table, settings_);
    if (kind_.column == ShapeColumn::kMask)
      return std::make_unique<CocoMaskMatcher>(truth, grid_, std::move(measure), ignored);
    return std::make_unique<GridMatcher>(truth, grid_, std::move(measure), ignored);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const size_t categories = grid_.class_agnostic ? 1 : summary.catalog.categories.size();
    const size_t overall = range_named("all").value_or(0);
    const std::vector<GridMetric> named = metrics(overall);
    const GridMeans means(summary.images, categories, grid_, summary.threads);
    if (summary.metrics_only) return {.metrics = means.metrics(named)};
    Scores scores = grid_scores(named, means);
    scores.per_class = grid_per_class(summary.catalog, means, overall, summary.threads);
    add_stats(scores, named, means);
    for (const double usual : {0.5, 0.75}) {
      const auto near = std::ranges::find_if(grid_.thresholds,
                                             [&](double t) { return std::abs(t - usual) < 1e-6; });
      if (near == grid_.thresholds.end() || std::ranges::count(grid_.thresholds, usual) > 0)
        continue;
      scores.warnings.push_back(
          str("AP{:.0f} is undefined, as in pycocotools, because the threshold {} is not exactly "
              "{}. Round the thresholds.",
              100 * usual, *near, usual));
    }
    if (const size_t count = summary.total.notes[kAreaFromBox]; count > 0) {
      scores.warnings.push_back(
          str("The area of {} is taken from the bbox beside the mask, as in pycocotools, which "
              "shifts AP by size. Pass `mask_area=True` to use the masks' own.",
              counted(count, "detection")));
    }
    if (const size_t count = summary.total.notes[kMaskFromBox]; count > 0) {
      scores.warnings.push_back(
          str("There is no segmentation in {}, so their boxes are scored as masks. Pass "
              "`iou_type=\"bbox\"` to score boxes.",
              counted(count, "detection")));
    }
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe = grid_recipe(metrics(range_named("all").value_or(0)), grid_);
    for (Recipe::View& view : recipe.views) view.name.replace(0, 3, kind_.measure);
    return recipe;
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return kind_.similarity(truth.table, settings_);
  }

 private:
  [[nodiscard]] std::optional<size_t> range_named(const std::string& name) const {
    for (size_t i = 0; i < grid_.ranges.size(); ++i) {
      if (grid_.ranges[i].name == name) return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<GridMetric> metrics(size_t overall) const {
    const size_t largest = grid_.caps.size() - 1;
    std::vector<GridMetric> list;
    for (const std::string prefix : {"AP", "AR"}) {
      const bool precision = prefix == "AP";
      if (precision || !layout_.recall_by_cap) {
        list.push_back({prefix, precision, {overall, largest}});
        list.push_back({prefix + "50", precision, {overall, largest, 0.5}});
        list.push_back({prefix + "75", precision, {overall, largest, 0.75}});
      } else {
        for (size_t cap = 0; cap <= largest; ++cap) {
          if (cap == largest || grid_.caps[cap] != grid_.caps[cap + 1])
            list.push_back({str("AR{}", grid_.caps[cap]), false, {overall, cap}});
        }
      }
      for (size_t range = 0; range < grid_.ranges.size(); ++range) {
        if (range != overall)
          list.push_back(
              {range_metric_name(prefix, grid_.ranges[range]), precision, {range, largest}});
      }
    }
    return list;
  }

  // The reference's list picks its caps by value or by place. Where it would find none, and give -1
  // or fail, the largest serves.
  void add_stats(Scores& scores, const std::vector<GridMetric>& named,
                 const GridMeans& means) const {
    const size_t largest = grid_.caps.size() - 1;
    const size_t by_value = std::min<size_t>(
        std::find(grid_.caps.begin(), grid_.caps.end(), layout_.caps.back()) - grid_.caps.begin(),
        largest);
    const size_t cap = layout_.recall_by_cap ? std::min<size_t>(2, largest) : by_value;
    const auto add = [&](bool precision, const char* range_name, size_t at_cap,
                         std::optional<double> threshold = {}) {
      const std::optional<size_t> range = range_named(range_name);
      if (!range) return scores.stats.push_back(-1);
      const auto same = std::find_if(named.begin(), named.end(), [&](const GridMetric& m) {
        return m.is_precision == precision && m.slice.range == *range && m.slice.cap == at_cap &&
               m.slice.threshold == threshold;
      });
      const auto value =
          same != named.end()
              ? scores.metrics[same - named.begin()].value
              : means.mean(precision, {*range, at_cap, threshold});
      scores.stats.push_back(value.value_or(-1));
    };
    for (const bool precision : {true, false}) {
      if (precision || !layout_.recall_by_cap) {
        add(precision, "all", by_value);
        add(precision, "all", cap, 0.5);
        add(precision, "all", cap, 0.75);
      } else {
        for (size_t place = 0; place < 3; ++place) add(false, "all", std::min(place, largest));
      }
      for (const char* size : layout_.sizes) add(precision, size, cap);
    }
    if (by_value != largest && scores.stats[0] != -1 &&
        scores.stats[0] != scores.metrics[0].value) {
      scores.warnings.push_back(
          str("AP is at the largest cap, {}. As in pycocotools, stats[0] is at the cap of {}.",
              grid_.caps[largest], grid_.caps[by_value]));
    }
  }

  Settings settings_;
  const ShapeKind& kind_;
  CocoLayout layout_;
  bool honour_ignore_;
  bool mask_area_;
  AnyReading reading_;
  Grid grid_;
};

}  // namespace

void add_coco_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = shape_settings();
  for (const SettingSpec& spec : grid_settings()) settings.push_back(spec);
  settings.insert(
      settings.end(),
      {
          {"class_agnostic", SettingSpec::kFlag, "Treat all categories as one"},
          {"honour_ignore", SettingSpec::kFlag, "Leave out the objects marked ignore or difficult"},
          {"mask_area", SettingSpec::kFlag, "Size a result by its mask, even if it has a bbox too"},
      });
  for (const SettingSpec& spec : file_settings()) settings.push_back(spec);
  specs.push_back({"coco", settings,
                   [](const Settings& given) { return std::make_unique<CocoProtocol>(given); }});
}

}  // namespace boresight::detail

// LVIS boxes and masks, as scored by lvis-api. It is COCO's grid on federated labels: an image only
// speaks for the categories that were looked for in it.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/metrics/grid_matcher.h"
#include "boresight/metrics/grid_summary.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/grid_settings.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum LvisNote { kPastImageCap };

class LvisMatcher : public Matcher {
 public:
  LvisMatcher(const Truth& truth, const Grid& grid, std::unique_ptr<Similarity> similarity)
      : truth_(truth),
        grid_(grid),
        inner_(truth, grid, std::move(similarity), kIgnore),
        status_(truth.catalog.categories.size()) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    std::fill(status_.begin(), status_.end(), 0);
    objects_.clear();
    for (const uint32_t row : image.objects) {
      if (truth_.category_of(row) == kNone || truth_.table.area_of(row) <= 0) continue;
      objects_.push_back(row);
      status_[truth_.category_of(row)] = kChecked;
    }
    mark(image.info.absent_categories, kChecked);
    mark(image.info.partial_categories, kPartial);

    // The cap is on the whole image, and comes before everything else.
    const size_t kept = std::min<size_t>(image.by_score.size(), grid_.caps[0]);
    out.profile.notes[kPastImageCap] = image.by_score.size() - kept;
    rows_.clear();
    for (const uint32_t row : image.by_score.first(kept)) {
      const uint32_t slot = image.category_of(row);
      if (slot < status_.size() && (status_[slot] & kChecked) != 0 && image.found.area_of(row) > 0)
        rows_.push_back(row);
    }
    inner_.match({image.slot, image.info, objects_, image.found, rows_, rows_, image.category_slot},
                 out);
    for (size_t i = 0; i < out.detection_count(); ++i) {
      if ((status_[out.detection(i).category()] & kPartial) != 0)
        std::fill_n(out.false_alarms(i), words_for(grid_.lanes()), 0);
    }
  }

 private:
  enum Status : uint8_t { kChecked = 1, kPartial = 2 };

  void mark(const std::vector<Id>& categories, Status status) {
    for (const Id& id : categories) {
      const uint32_t index = truth_.table.category_ids.find(id);
      if (index != kNone && truth_.category_slot[index] != kNone)
        status_[truth_.category_slot[index]] |= status;
    }
  }

  const Truth& truth_;
  const Grid& grid_;
  GridMatcher inner_;
  std::vector<uint8_t> status_;  // By category.
  std::vector<uint32_t> objects_;
  std::vector<uint32_t> rows_;
};

class LvisProtocol : public Protocol {
 public:
  explicit LvisProtocol(const Settings& settings)
      : settings_(settings),
        kind_(shape_kind(settings)),
        mask_area_(setting<bool>(settings, "mask_area")),
        grid_(grid_from(settings, {.caps = {300}})) {
    if (grid_.caps.size() != 1)
      fail("for LVIS, `max_dets` is one number: the cap on a whole image");
  }

  [[nodiscard]] Traits traits() const override {
    return {.lanes = grid_.lanes(), .area_from_masks = mask_area_};
  }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    AnyReading reading = reading_from(settings_);
    reading.coco = reading_for(kind_, threads);
    return read_any_truth(path, reading);
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    AnyReading reading = reading_from(settings_);
    reading.coco = reading_for(kind_, threads, mask_area_);
    return read_any_results(path, &truth.table, reading);
  }

  [[nodiscard]] bool stream_detections(const std::filesystem::path& path, const Truth& truth,
                                       size_t threads,
                                       const std::function<void(Table&)>& take) const override {
    return stream_any_results(path, truth.table, reading_for(kind_, threads, mask_area_), take);
  }

  void prepare_truth(Table& truth) override {
    for (uint8_t& flags : truth.flags) flags &= ~kCrowd;  // LVIS has no crowds.
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    std::vector<std::string> warnings = kind_.check(truth.scored(), settings_);
    warn_about_cap(truth, grid_.caps.back(), false, warnings);
    const auto has_negatives = [](const ImageInfo& image) {
      return !image.absent_categories.empty();
    };
    if (std::none_of(truth.table.images.begin(), truth.table.images.end(), has_negatives)) {
      warnings.push_back(
          str("{}: no image has neg_category_ids, so detections of a category that an image lacks "
              "are never false. For COCO's labels, use `protocol=\"coco\"`.",
              truth.table.source));
    }
    return warnings;
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<LvisMatcher>(truth, grid_, kind_.similarity(truth.table, settings_));
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const size_t categories = summary.catalog.categories.size();
    const std::vector<GridMetric> named = metrics(summary.catalog);
    const GridMeans means(summary.images, categories, grid_, summary.threads);
    if (summary.metrics_only) return {.metrics = means.metrics(named)};
    Scores scores = grid_scores(named, means, false);
    scores.per_class = grid_per_class(summary.catalog, means, overall(), summary.threads);
    for (const Metric& metric : scores.metrics) scores.stats.push_back(metric.value.value_or(-1));
    // The reference's table is COCO's with one more column.
    const std::vector<std::string> lines = split(scores.table, '\n');
    scores.table.clear();
    for (size_t i = 0; i < named.size(); ++i) {
      const size_t end = lines[i].rfind(" ] = ");
      scores.table += str(" {} catIds={:>3}{}\n", lines[i].substr(0, end),
                          named[i].slice.categories ? named[i].name.substr(2) : "all",
                          lines[i].substr(end + 1));
    }
    if (const size_t count = summary.total.notes[kPastImageCap]; count > 0) {
      scores.warnings.push_back(
          str("The cap of {} in an image, over all categories, drops {}. See `max_dets`.",
              grid_.caps[0], counted(count, "detection")));
    }
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& catalog) const override {
    return grid_recipe(metrics(catalog), grid_);
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return kind_.similarity(truth.table, settings_);
  }

 private:
  [[nodiscard]] size_t overall() const {
    const auto all = std::find_if(grid_.ranges.begin(), grid_.ranges.end(),
                                  [](const AreaRange& range) { return range.name == "all"; });
    return all == grid_.ranges.end() ? 0 : all - grid_.ranges.begin();
  }

  [[nodiscard]] std::vector<GridMetric> metrics(const Catalog& catalog) const {
    const size_t all = overall();
    std::vector<GridMetric> list = {
        {"AP", true, {all}}, {"AP50", true, {all, 0, 0.5}}, {"AP75", true, {all, 0, 0.75}}};
    const auto add_ranges = [&](const std::string& prefix) {
      for (size_t range = 0; range < grid_.ranges.size(); ++range) {
        if (range != all)
          list.push_back({range_metric_name(prefix, grid_.ranges[range]), prefix == "AP", {range}});
      }
    };
    add_ranges("AP");
    for (const std::string frequency : {"r", "c", "f"}) {
      std::vector<uint32_t> slots;
      for (uint32_t slot = 0; slot < catalog.categories.size(); ++slot) {
        if (catalog.categories[slot].group == frequency) slots.push_back(slot);
      }
      list.push_back({"AP" + frequency, true, {all, 0, {}, slots}});
    }
    list.push_back({str("AR{}", grid_.caps[0]), false, {all}});
    add_ranges("AR");
    return list;
  }

  Settings settings_;
  const ShapeKind& kind_;
  bool mask_area_;
  Grid grid_;
};

// Its images or its categories stand at one end of the file.
bool holds_lvis(const std::filesystem::path& path) {
  const std::string sample = file_sample(path);
  const auto has = [&](const char* key) { return sample.find(key) != std::string::npos; };
  return has("\"neg_category_ids\"") || (has("\"frequency\"") && has("\"synset\""));
}

}  // namespace

void add_lvis_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = grid_settings();
  for (const SettingSpec& spec : shape_settings({ShapeColumn::kBox, ShapeColumn::kMask}))
    settings.push_back(spec);
  settings.push_back(
      {"mask_area", SettingSpec::kFlag, "Size a result by its mask, even if it has a bbox too"});
  specs.push_back({"lvis", settings,
                   [](const Settings& given) { return std::make_unique<LvisProtocol>(given); },
                   holds_lvis});
}

}  // namespace boresight::detail

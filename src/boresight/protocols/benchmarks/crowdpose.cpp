// CrowdPose keypoints, as scored by crowdpose-api. It is COCO's rule, with an object's area taken
// from its box, and with bands of crowding in the place of size ranges.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/geometry/pose_area.h"
#include "boresight/labels/complete.h"
#include "boresight/metrics/grid_matcher.h"
#include "boresight/metrics/grid_summary.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum CrowdBand { kAllImages, kEasy, kMedium, kHard, kCrowdBands };
using BandGrids = std::array<Grid, kCrowdBands>;

// The grid for the images of each band. Its ranges are the bands, and the other bands' are empty.
BandGrids band_grids() {
  BandGrids grids;
  for (size_t band = 0; band < grids.size(); ++band) {
    grids[band].caps = {20};
    grids[band].ranges = {{"all", 0, 1e10}, {"easy", 1, 0}, {"medium", 1, 0}, {"hard", 1, 0}};
    grids[band].ranges[band].low = 0;
    grids[band].ranges[band].high = 1e10;
  }
  return grids;
}

std::vector<double> crowdpose_sigmas() {
  std::vector sigmas = {.79, .79, .72, .72, .62, .62, 1.07, 1.07, .87, .87, .89, .89, .79, .79};
  for (double& sigma : sigmas) sigma /= 10;  // In two steps, to round as the reference does.
  return sigmas;
}

CrowdBand band_of(const ImageInfo& image) {
  if (!image.crowd_index) return kAllImages;
  return *image.crowd_index < 0.2 ? kEasy : *image.crowd_index < 0.8 ? kMedium : kHard;
}

struct CrowdPoseMatcher : Matcher {
  void match(const ImageInput& image, MatchesBuilder& out) override {
    by_band[band_of(image.info)]->match(image, out);
  }

  std::vector<std::unique_ptr<GridMatcher>> by_band;
};

class CrowdPoseProtocol : public Protocol {
 public:
  explicit CrowdPoseProtocol(const Settings& settings)
      : poses_({{"iou_type", "keypoints"},
                {"keypoint_sigmas", setting(settings, "keypoint_sigmas", crowdpose_sigmas())}}),
        kind_(shape_kind(poses_)),
        reading_(reading_from(settings)),
        honour_ignore_(setting<bool>(settings, "honour_ignore")) {
    reading_.coco.keypoints = true;
  }

  [[nodiscard]] Traits traits() const override { return {.lanes = grid_.lanes()}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    return read_any_truth(path, reading_on(threads));
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    return read_any_results(path, &truth.table, reading_on(threads));
  }

  [[nodiscard]] bool stream_detections(const std::filesystem::path& path, const Truth& truth,
                                       size_t threads,
                                       const std::function<void(Table&)>& take) const override {
    return stream_any_results(path, truth.table, reading_on(threads).coco, take);
  }

  void prepare_truth(Table& truth) override {
    if (reading_.as_written) return;
    // The files' areas are not used, so it does not matter that there are none.
    std::erase_if(truth.warnings, [](const std::string& warning) {
      return warning.find(" have no area.") != std::string::npos;
    });
    MaskCodec codec;
    truth.area.resize(truth.size());
    for (size_t row = 0; row < truth.size(); ++row) {
      truth.area[row] = pose_area_from(shown_box(truth, row, codec));
      truth.flags[row] &= ~kNoArea;
    }
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    std::vector<std::string> warnings = kind_.check(truth.scored(), poses_);
    warn_about_cap(truth, grid_.caps.back(), true, warnings, "The reference has the same cap.");
    const size_t unbanded = std::ranges::count_if(
        truth.table_image, [&](uint32_t image) { return !truth.table.images[image].crowd_index; });
    if (unbanded > 0) {
      warnings.push_back(
          str("{}: {} no crowdIndex, so AP_easy, AP_medium and AP_hard leave them out.",
              truth.table.source, counted(unbanded, "image has", "images have")));
    }
    const size_t marked = std::ranges::count_if(truth.table.flags, [](uint8_t flags) {
      return (flags & (kIgnore | kCrowd | kNoKeypoints)) == kIgnore;
    });
    if (marked > 0 && !honour_ignore_) {
      warnings.push_back(
          str("{}: as in the reference, ignore has no effect on {}. To leave them "
              "out, pass `honour_ignore=True`.",
              truth.table.source, counted(marked, "object")));
    }
    return warnings;
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    auto all = std::make_unique<CrowdPoseMatcher>();
    for (const Grid& grid : grids_) {
      all->by_band.push_back(
          std::make_unique<GridMatcher>(truth, grid, kind_.similarity(truth.table, poses_),
                                        kCrowd | kNoKeypoints | (honour_ignore_ ? kIgnore : 0)));
    }
    return all;
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const GridMeans means(summary.images, summary.catalog.categories.size(), grid_, summary.threads);
    Scores scores = grid_scores(metrics_, means);
    scores.per_class = grid_per_class(summary.catalog, means, kAllImages, summary.threads);
    for (size_t i = 0; i < metrics_.size(); ++i) {
      std::optional<double>& value = scores.metrics[i].value;
      if (value && metrics_[i].slice.range != kAllImages)
        value = std::nearbyint(*value * 1e4) / 1e4;
      scores.stats.push_back(value.value_or(-1));
    }
    scores.stats.insert(scores.stats.begin() + 3, 2, 0);  // The reference leaves two slots unused.
    for (size_t at = 0; (at = scores.table.find("| area=", at)) != std::string::npos;)
      scores.table.replace(at, 6, "| type");
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe = grid_recipe(metrics_, grid_);
    for (Recipe::View& view : recipe.views) view.name.replace(0, 3, kind_.measure);
    return recipe;
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return kind_.similarity(truth.table, poses_);
  }

 private:
  [[nodiscard]] AnyReading reading_on(size_t threads) const {
    AnyReading reading = reading_;
    reading.coco.threads = threads;
    return reading;
  }

  Settings poses_;
  const ShapeKind& kind_;
  AnyReading reading_;
  bool honour_ignore_;
  BandGrids grids_ = band_grids();
  const Grid& grid_ = grids_[kAllImages];  // For summaries, which see only the lanes.
  std::vector<GridMetric> metrics_ = {{"AP", true, {kAllImages}},
                                      {"AP50", true, {kAllImages, 0, 0.5}},
                                      {"AP75", true, {kAllImages, 0, 0.75}},
                                      {"AR", false, {kAllImages}},
                                      {"AR50", false, {kAllImages, 0, 0.5}},
                                      {"AR75", false, {kAllImages, 0, 0.75}},
                                      {"AP_easy", true, {kEasy}},
                                      {"AP_medium", true, {kMedium}},
                                      {"AP_hard", true, {kHard}}};
};

}  // namespace

void add_crowdpose_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back(
      {"crowdpose",
       {{"keypoint_sigmas", SettingSpec::kNumbers,
         "One for each keypoint (default: CrowdPose's 14)"},
        {"honour_ignore", SettingSpec::kFlag, "Leave out the objects marked ignore or difficult"}},
       [](const Settings& given) { return std::make_unique<CrowdPoseProtocol>(given); }});
}

}  // namespace boresight::detail

// The mAP that Ultralytics' `val` prints, by the rules of 8.4.190 and of 8.3.253.
#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/dataset/shape_faults.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/metrics/greedy_matcher.h"
#include "boresight/metrics/grid.h"
#include "boresight/metrics/ultralytics_scores.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

// Drops the rows of which `unwanted` is true, and warns with the first of them and their number.
void drop_objects(Table& truth, const char* reason, const auto& unwanted) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < truth.size(); ++row) {
    if (unwanted(row)) rows.push_back(row);
  }
  if (rows.empty()) return;
  truth.warnings.push_back(
      str("{}: {} ({} in all).", truth.where(rows[0]), reason, counted(rows.size(), "object")));
  for (const size_t row : rows) truth.image[row] = kNone;
  truth.drop_marked_rows();
}

// The test that Ultralytics puts a row of YOLO labels to: on its keypoints if it has any, and else
// on its box's centre and size.
bool is_out_of_bounds(const Table& truth, size_t row) {
  const ImageInfo& image = truth.images[truth.image[row]];
  if (!truth.in_fractions && (image.width == 0 || image.height == 0)) return false;
  const double width = truth.in_fractions ? 1 : image.width;
  const double height = truth.in_fractions ? 1 : image.height;
  const auto outside = [&](double x, double y) {
    return std::max(x / width, y / height) > 1.01 + 1e-9 ||
           std::min(x / width, y / height) < -0.01 - 1e-9;
  };
  const std::span<const double> pose = truth.pose(row);
  for (size_t i = 0; i < pose.size(); i += 3) {
    if (outside(pose[i], pose[i + 1])) return true;
  }
  const Box box = truth.xywh(row);
  return pose.empty() && (outside(box.x + box.w / 2, box.y + box.h / 2) || outside(box.w, box.h));
}

class UltralyticsMatcher : public GreedyMatcher {
 public:
  UltralyticsMatcher(const Truth& truth, const GreedyRule& rule,
                     std::unique_ptr<Similarity> measure, const std::set<Id>& corrupt)
      : GreedyMatcher(truth, rule, std::move(measure)), corrupt_(corrupt) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    if (!corrupt_.contains(*image.id)) GreedyMatcher::match(image, out);
  }

 private:
  const std::set<Id>& corrupt_;
};

class UltralyticsProtocol : public Protocol {
 public:
  UltralyticsProtocol(const Settings& settings, bool version_8_3)
      : settings_(settings),
        kind_(shape_kind(settings)),
        end_(version_8_3 ? CurveEnd::kSlopes : CurveEnd::kDrops),
        rule_{.second_choice = !version_8_3, .later_wins = version_8_3, .single_precision = true} {
    for (const double threshold : linspace(0.5, 0.95, kUltralyticsLanes))
      rule_.thresholds.push_back(static_cast<float>(threshold));
  }

  [[nodiscard]] Traits traits() const override { return {.lanes = kUltralyticsLanes}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    return read_any_truth(path, reading(threads));
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    return read_any_results(path, &truth.table, reading(threads));
  }

  [[nodiscard]] bool stream_detections(const std::filesystem::path& path, const Truth& truth,
                                       size_t threads,
                                       const std::function<void(Table&)>& take) const override {
    return stream_any_results(path, truth.table, reading_for(kind_, threads), take);
  }

  // Leaves the objects that `val` would have loaded.
  void prepare_truth(Table& truth) override {
    drop_objects(truth,
                 "it is a crowd, which YOLO's labels leave out, so a detection on it is false",
                 [&](size_t row) { return (truth.flags[row] & kCrowd) != 0; });
    if (const bool from_coco = !truth.annotation_id.empty(); from_coco) {
      drop_objects(truth,
                   "no keypoint is labelled, so it is left out, as in Ultralytics' COCO-Pose",
                   [&](size_t row) { return (truth.flags[row] & kind_.unlabelled_flags) != 0; });
    }
    if (truth.named_by_file) drop_faulty_labels(truth);
    kind_.prepare(truth, Side::kTruth);
    if (kind_.column == ShapeColumn::kKeypoints) choose_sigmas(truth);
  }

  void prepare_detections(Table& found) const override {
    kind_.prepare(found, Side::kDetections);
    constexpr double kLargest = std::numeric_limits<float>::max();
    for (double& score : found.score)
      score = static_cast<float>(std::clamp(score, -kLargest, kLargest));
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    return kind_.check(truth.scored(), settings_);
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<UltralyticsMatcher>(truth, rule_, measure(truth.table), corrupt_);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    Scores scores = ultralytics_scores(summary, end_);
    const Profile& total = summary.total;
    if (total.highest_score > 1 || total.lowest_score < 0) {
      scores.warnings.push_back(
          str("The scores run from {:.4g} to {:.4g}, but precision and recall are read at a score "
              "from 0 to 1. Give probabilities.",
              total.lowest_score, total.highest_score));
    }
    constexpr double kHighCut = 0.05;
    if (end_ == CurveEnd::kSlopes && total.detections >= 100 && total.lowest_score >= kHighCut) {
      scores.warnings.push_back(
          str("No detection scores under {:.3g}. Ultralytics 8.3 credits the recall that is never "
              "reached, so cutting low scores raises its mAP; `val` keeps them from 0.001.",
              total.lowest_score));
    }
    return scores;
  }

  // Its interpolated AP is no Term, so resamples go through `summarize`.
  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    const std::string name = kind_.column == ShapeColumn::kQuad ? "ProbIoU" : kind_.measure;
    return {.recall_points = linspace(0, 1, 101),
            .views = {{name + " 0.5", 0, 0.5}, {name + " 0.75", 5, 0.75}}};
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return measure(truth.table);
  }

 private:
  [[nodiscard]] AnyReading reading(size_t threads) const {
    AnyReading reading = reading_from(settings_);
    reading.coco = reading_for(kind_, threads);
    return reading;
  }

  [[nodiscard]] std::unique_ptr<Similarity> measure(const Table& truth) const {
    switch (kind_.column) {
      case ShapeColumn::kBox:
        return float_box_similarity(truth);
      case ShapeColumn::kKeypoints:
        return box_scaled_pose_similarity(
            truth, setting<std::vector<double>>(settings_, "keypoint_sigmas"));
      case ShapeColumn::kQuad:
        return gaussian_similarity(truth);
      default:
        return kind_.similarity(truth, settings_);
    }
  }

  void drop_faulty_labels(Table& truth) {
    for (size_t row = 0; row < truth.size(); ++row) {
      if (is_out_of_bounds(truth, row)) corrupt_.insert(truth.image_ids[truth.image[row]]);
    }
    drop_objects(truth,
                 "a label of this image lies over 1% outside it, so as in Ultralytics the image is "
                 "not scored",
                 [&](size_t row) { return corrupt_.contains(truth.image_ids[truth.image[row]]); });
    std::vector<bool> repeats(truth.size());
    for (const ShapeFault& fault : find_shape_faults(truth))
      repeats[fault.row] = fault.kind == ShapeFault::kRepeated;
    drop_objects(truth, "it repeats an earlier row, so as in Ultralytics it is left out",
                 [&](size_t row) -> bool { return repeats[row]; });
  }

  // COCO's for 17 points, and otherwise one over their number.
  void choose_sigmas(const Table& truth) {
    size_t points = 0;
    for (size_t row = 0; row < truth.size(); ++row)
      points = std::max(points, truth.pose(row).size() / 3);
    std::vector<double> sigmas = coco_keypoint_sigmas();
    if (points > 0 && points != sigmas.size())
      sigmas.assign(points, 1 / static_cast<double>(points));
    settings_.try_emplace("keypoint_sigmas", std::move(sigmas));
  }

  Settings settings_;
  const ShapeKind& kind_;
  CurveEnd end_;
  GreedyRule rule_;
  std::set<Id> corrupt_;  // The images that `val` would pass over.
};

}  // namespace

void add_ultralytics_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = shape_settings({ShapeColumn::kKeypoints});
  settings.front().choices = {"bbox", "segm", "keypoints", "obb"};
  for (const SettingSpec& spec : file_settings()) settings.push_back(spec);
  for (const bool version_8_3 : {false, true}) {
    specs.push_back({version_8_3 ? "ultralytics-8.3" : "ultralytics", settings,
                     [version_8_3](const Settings& given) {
                       return std::make_unique<UltralyticsProtocol>(given, version_8_3);
                     }});
  }
}

}  // namespace boresight::detail

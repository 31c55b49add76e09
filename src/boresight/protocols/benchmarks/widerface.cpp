// WIDER FACE's easy, medium and hard AP, as scored by the Python port of the official kit.
#include "boresight/formats/widerface.h"

#include <algorithm>
#include <utility>

#include "boresight/core/text.h"
#include "boresight/metrics/box_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum WiderNote { kUnsortedImage, kUnknownImage, kInFacelessImage };
constexpr size_t kSubsets = kWiderSubsets.size();
constexpr uint64_t kAllSubsets = (1 << kSubsets) - 1;
constexpr size_t kScoreSteps = 1000;

// A lane for each subset. Which face a prediction picks is the same in all of them.
class FaceMatcher : public Matcher {
 public:
  FaceMatcher(const Truth& truth, double threshold) : truth_(truth.table), threshold_(threshold) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    faces_.clear();
    for (const uint32_t row : image.objects) {
      uint64_t counted =
          kAllSubsets & ~uint64_t{truth_.too_hard.empty() ? 0U : truth_.too_hard[row]};
      if ((truth_.flags[row] & (kIgnore | kCrowd)) != 0) counted = 0;
      *out.add_object(0, row) = counted;
      faces_.push_back({truth_.corners(row), counted, counted});
    }
    if (image.slot == kNone) {
      out.profile.notes[kUnknownImage] = 1;
      return;
    }
    if (faces_.empty()) {
      out.profile.notes[kInFacelessImage] = image.rows.size();
      return;
    }
    out.profile.notes[kUnsortedImage] = std::ranges::equal(image.rows, image.by_score) ? 0 : 1;
    for (const uint32_t row : image.rows) {
      const size_t index = out.add_detection(image.found.score[row], 0, 0, row);
      Face* const face = best_face(image.found.corners(row));
      const uint64_t hits = face != nullptr ? std::exchange(face->free, 0) : 0;
      *out.hits(index) = hits;
      if (hits != 0) out.record_hit(index, image.objects[face - faces_.data()], hits);
      *out.false_alarms(index) = face != nullptr ? face->counted & ~hits : kAllSubsets;
    }
  }

 private:
  struct Face {
    Corners box;
    uint64_t counted;
    uint64_t free;
  };

  Face* best_face(const Corners& box) {
    // Crowds have a thousand faces, and nearly all lie clear of any one box.
    near_.resize(faces_.size());
    size_t count = 0;
    for (uint32_t i = 0; i < faces_.size(); ++i) {
      near_[count] = i;
      count += int{faces_[i].box.x1 < box.x2 + 2} & int{faces_[i].box.x2 > box.x1 - 2} &
               int{faces_[i].box.y1 < box.y2 + 2} & int{faces_[i].box.y2 > box.y1 - 2};
    }
    uint32_t best = 0;
    double highest = 0;
    for (const uint32_t i : std::span(near_).first(count)) {
      if (const double iou = corner_iou<double, 1>(box, faces_[i].box); iou > highest) {
        highest = iou;
        best = i;
      }
    }
    return highest >= threshold_ ? &faces_[best] : nullptr;
  }

  const Table& truth_;
  double threshold_;
  std::vector<Face> faces_;
  std::vector<uint32_t> near_;
};

// The first of the falling thresholds that a score reaches, once all scores are scaled to 0..1.
class ScoreSteps {
 public:
  explicit ScoreSteps(const Profile& total)
      : low_(std::min(1.0, total.lowest_score)), range_(std::max(0.0, total.highest_score) - low_) {
    for (size_t step = 0; step < kScoreSteps; ++step)
      thresholds_[step] = 1 - static_cast<double>(step + 1) / kScoreSteps;
  }

  [[nodiscard]] size_t of(double score) const {
    const double scaled = (score - low_) / range_;
    if (!(scaled >= 0 && scaled < 1)) return 0;  // Also where all scores are equal.
    auto step = std::min(static_cast<size_t>((1 - scaled) * kScoreSteps), kScoreSteps - 1);
    while (step > 0 && scaled >= thresholds_[step - 1]) --step;
    while (scaled < thresholds_[step]) ++step;
    return step;
  }

 private:
  double low_;
  double range_;
  std::array<double, kScoreSteps> thresholds_{};
};

struct SubsetCounts {
  uint64_t faces = 0;
  std::array<uint64_t, kScoreSteps> hits{};  // Those that each step adds.
  std::array<uint64_t, kScoreSteps> false_alarms{};

  [[nodiscard]] std::optional<double> average_precision() const {
    if (faces == 0) return std::nullopt;
    PrCurve curve;
    double recalled = 0;
    double proposed = 0;
    for (size_t step = 0; step < kScoreSteps; ++step) {
      recalled += static_cast<double>(hits[step]);
      proposed += static_cast<double>(hits[step] + false_alarms[step]);
      if (proposed > 0)
        curve.push_back({recalled / static_cast<double>(faces), recalled / proposed});
    }
    return all_points_ap(curve);
  }
};

class WiderProtocol : public Protocol {
 public:
  explicit WiderProtocol(const Settings& settings) : threshold_(iou_threshold_from(settings)) {}

  // The scores of an unknown image still take part in the scaling.
  [[nodiscard]] Traits traits() const override {
    return {.lanes = kSubsets, .unknown_images = UnknownImages::kScore, .takes_classless = true};
  }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    return read_wider_truth(path, threads);
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    Table found = read_wider_predictions(path, threads);
    const std::vector<Id>& images = truth.catalog.images;
    const auto absent = [&](const Id& id) { return found.image_ids.find(id) == kNone; };
    if (const auto first = std::find_if(images.begin(), images.end(), absent);
        first != images.end()) {
      found.warnings.push_back(
          str("{} has no file for {} of the ground truth's {}, such as {}. Their faces count as "
              "missed; the official kit would refuse the tree.",
              found.source, std::count_if(first, images.end(), absent),
              counted(images.size(), "image"), show(*first)));
    }
    return found;
  }

  void prepare_truth(Table& truth) override { use_bare_names(truth); }

  void prepare_detections(Table& found) const override {
    use_bare_names(found);
    if (found.categories.size() > 1)
      found.warnings.emplace_back(
          "The detections have several categories, and all are scored as faces.");
    forget_categories(found);
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    return check_pixels(truth);
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<FaceMatcher>(truth, threshold_);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const ScoreSteps steps(summary.total);
    std::vector<SubsetCounts> subsets(kSubsets);
    for (const ImageMatches* image : summary.images) {
      for (size_t at = 0; at < image->objects.size(); at += 2) {
        for (size_t lane = 0; lane < kSubsets; ++lane)
          subsets[lane].faces += image->objects[at + 1] >> lane & 1;
      }
      // A threshold takes in every row up to the last that reaches it, whatever their own scores.
      size_t step = kScoreSteps - 1;
      for (size_t at = image->detections.size(); at > 0; at -= 4) {
        const DetectionOutcome outcome{&image->detections[at - 4]};
        step = std::min(step, steps.of(outcome.score()));
        for (size_t lane = 0; lane < kSubsets; ++lane) {
          subsets[lane].hits[step] += *outcome.hits() >> lane & 1;
          subsets[lane].false_alarms[step] += *outcome.false_alarms(1) >> lane & 1;
        }
      }
    }
    Scores scores;
    for (size_t lane = 0; lane < kSubsets; ++lane)
      scores.metrics.push_back({kWiderSubsets[lane], subsets[lane].average_precision()});
    scores.table = metrics_table(scores.metrics);
    const auto warn = [&](WiderNote note, const char* noun, const char* before, const char* after) {
      if (const size_t count = summary.total.notes[note]; count > 0)
        scores.warnings.push_back(before + counted(count, noun) + after);
    };
    warn(kUnsortedImage, "image", "The rows are not sorted by falling score in ",
         ". As in the official kit they are scored in the order given, which changes AP; sort "
         "them.");
    warn(kUnknownImage, "image", "The ground truth lacks ", ", whose detections are not scored.");
    warn(kInFacelessImage, "detection", "Images without a face have ",
         ". As in the official kit they do not count as false.");
    return scores;
  }

  // No terms: its curve runs over steps of the scaled score, and not over detections.
  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe{.class_agnostic = true};
    for (size_t lane = kSubsets; lane-- > 0;)
      recipe.views.push_back({kWiderSubsets[lane], lane, threshold_});
    return recipe;
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return corner_similarity(truth.table, {});
  }

 private:
  static void use_bare_names(Table& table) {
    const size_t before = table.images.size();
    table.rename_images([](const Id& id) { return id.is_text() ? wider_name(id.str()) : id; });
    if (table.images.size() != before)
      fail("{}: two images differ only in their folder or .jpg; give each a name of its own",
           table.source);
  }

  double threshold_;
};

}  // namespace

void add_widerface_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back({"widerface",
                   {iou_threshold_setting()},
                   [](const Settings& given) { return std::make_unique<WiderProtocol>(given); },
                   [](const std::filesystem::path& truth) {
                     std::error_code ignored;
                     return truth.filename() == kWiderFaces || exists(truth / kWiderFaces, ignored);
                   }});
}

}  // namespace boresight::detail

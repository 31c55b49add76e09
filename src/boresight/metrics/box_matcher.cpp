#include "boresight/metrics/box_matcher.h"

namespace boresight::detail {
namespace {

class CornerSimilarity : public Similarity {
 public:
  CornerSimilarity(const Table& truth, BoxRule rule) : truth_(truth), rule_(rule) {}

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    for (uint32_t d = 0; d < detections.size(); ++d) {
      const Corners box = image.found.corners(detections[d]);
      for (uint32_t o = 0; o < objects.size(); ++o) {
        const double iou = rule_.iou(box, truth_.corners(objects[o]));
        if (iou >= floor) pairs.push_back({d, o, iou});
      }
    }
  }

 private:
  const Table& truth_;
  BoxRule rule_;
};

}  // namespace

std::unique_ptr<Similarity> corner_similarity(const Table& truth, BoxRule rule) {
  return std::make_unique<CornerSimilarity>(truth, rule);
}

void BoxMatcher::match(const ImageInput& image, MatchesBuilder& out) {
  match_rows(image, image.objects, image.by_score, false, out);
}

void BoxMatcher::match_rows(const ImageInput& image, std::span<const uint32_t> objects,
                            std::span<const uint32_t> rows, bool reversed, MatchesBuilder& out) {
  const auto counts = [&](uint32_t row) {
    return (truth_.table.flags[row] & (kIgnore | kCrowd)) == 0;
  };
  for (const uint32_t row : image.objects) {
    if (truth_.category_of(row) != kNone)
      *out.add_object(truth_.category_of(row), row) = counts(row) ? 1 : 0;
  }
  targets_.clear();
  for (const uint32_t row : objects)
    targets_.push_back({truth_.table.corners(row), row, truth_.category_of(row), counts(row)});
  scored_.clear();
  for (const uint32_t row : rows) {
    if (image.category_of(row) < kSlotClassless) scored_.push_back(row);
  }
  const auto place = [&](size_t i) { return reversed ? scored_.size() - 1 - i : i; };
  for (size_t i = 0; i < scored_.size(); ++i) {
    const uint32_t row = scored_[place(i)];
    out.add_detection(image.found.score[row], image.category_of(row), 0, row);
  }

  for (size_t i = 0; i < scored_.size(); ++i) {
    const uint32_t category = image.category_of(scored_[i]);
    const Corners box = image.found.corners(scored_[i]);
    Target* best = nullptr;
    double highest = -1;
    for (Target& target : targets_) {
      if (target.category != category || (rule_.second_choice && target.taken)) continue;
      if (const double iou = rule_.iou(box, target.box); iou > highest) {
        highest = iou;
        best = &target;
      }
    }
    const bool reached =
        rule_.strictly_above ? highest > rule_.threshold : highest >= rule_.threshold;
    if (best == nullptr || !reached || best->taken) {
      *out.false_alarms(place(i)) = 1;
    } else if (best->counted) {
      *out.hits(place(i)) = 1;
      out.record_hit(place(i), best->row, 1);
      best->taken = true;
    }
  }
}

}  // namespace boresight::detail

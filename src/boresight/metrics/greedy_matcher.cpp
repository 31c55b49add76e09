#include "boresight/metrics/greedy_matcher.h"

#include <algorithm>
#include <tuple>

namespace boresight::detail {

GreedyMatcher::GreedyMatcher(const Truth& truth, const GreedyRule& rule,
                             std::unique_ptr<Similarity> similarity)
    : truth_(truth),
      rule_(rule),
      similarity_(std::move(similarity)),
      all_lanes_(UINT64_MAX >> (64 - rule.thresholds.size())),
      // A little lower, for a similarity that rounding lifts to the threshold.
      floor_(std::max(std::ranges::min(rule.thresholds) - 1e-6, 1e-300)),
      groups_(truth.catalog.categories.size()) {}

uint64_t GreedyMatcher::lanes_reached(double similarity) const {
  uint64_t lanes = 0;
  for (size_t lane = 0; lane < rule_.thresholds.size(); ++lane) {
    const double threshold = rule_.thresholds[lane];
    lanes |= uint64_t{rule_.strictly_above ? similarity > threshold : similarity >= threshold}
             << lane;
  }
  return lanes;
}

void GreedyMatcher::match(const ImageInput& image, MatchesBuilder& out) {
  similarity_->check(image);
  used_.clear();
  for (const uint32_t row : image.objects) {
    const uint32_t category = truth_.category_of(row);
    if (category == kNone) continue;
    *out.add_object(category, row) = counts(row) ? all_lanes_ : 0;
    if (groups_[category].objects.empty()) used_.push_back(category);
    groups_[category].objects.push_back(row);
  }
  for (const uint32_t row : image.by_score) {
    const uint32_t category = image.category_of(row);
    if (category >= kSlotClassless) continue;
    const size_t index = out.add_detection(image.found.score[row], category, 0, row);
    *out.false_alarms(index) = all_lanes_;
    if (Group& group = groups_[category]; !group.objects.empty()) {
      group.detections.push_back(row);
      group.outcomes.push_back(index);
    }
  }
  for (const uint32_t category : used_) {
    Group& group = groups_[category];
    if (!group.detections.empty()) assign(image, group, out);
    for (auto* list : {&group.objects, &group.detections, &group.outcomes}) list->clear();
  }
}

void GreedyMatcher::assign(const ImageInput& image, const Group& group, MatchesBuilder& out) {
  pairs_.clear();
  similarity_->find(image, group.detections, group.objects, floor_, pairs_);
  if (rule_.single_precision) {
    for (Pair& pair : pairs_) pair.similarity = static_cast<float>(pair.similarity);
  }
  std::ranges::sort(pairs_, {}, [&](const Pair& pair) {
    return std::tuple(pair.detection, -pair.similarity,
                      rule_.later_wins ? ~pair.object : pair.object);
  });
  taken_.assign(group.objects.size(), 0);
  uint32_t previous = kNone;
  for (const Pair& pair : pairs_) {
    const bool is_best = pair.detection != previous;
    previous = pair.detection;
    if (!is_best && !rule_.second_choice) continue;
    const size_t index = group.outcomes[pair.detection];
    const uint32_t object = group.objects[pair.object];
    const uint64_t lanes =
        lanes_reached(pair.similarity) & *out.false_alarms(index) & ~taken_[pair.object];
    *out.false_alarms(index) &= ~lanes;
    if (!counts(object)) continue;
    taken_[pair.object] |= lanes;
    *out.hits(index) |= lanes;
    out.record_hit(index, object, lanes);
  }
}

}  // namespace boresight::detail

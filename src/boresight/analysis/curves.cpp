#include "boresight/analysis/curves.h"

#include <algorithm>

namespace boresight::detail {

double CurveArea::operator()(std::span<const CurveStep> steps, int64_t objects) {
  if (steps.empty()) return 0;
  const bool sampled = !recall_points_.empty();
  if (sampled && objects != objects_) {
    objects_ = objects;
    reached_.resize(objects + 1);
    size_t point = 0;
    for (int64_t hits = 0; hits <= objects; ++hits) {
      const double recall = static_cast<double>(hits) / static_cast<double>(objects);
      while (point < recall_points_.size() && recall_points_[point] <= recall) ++point;
      reached_[hits] = static_cast<int32_t>(point);
    }
  }
  const auto width = [&](size_t step) {
    return sampled ? reached_[std::min(steps[step].hits, objects)] : steps[step].hits;
  };
  double area = 0;
  double envelope = 0;
  int64_t right = width(steps.size() - 1);
  for (size_t i = steps.size(); i-- > 0;) {
    const int64_t left = i == 0 ? 0 : width(i - 1);
    envelope = std::max(envelope,
                        static_cast<double>(steps[i].hits) / static_cast<double>(steps[i].claims));
    area += envelope * static_cast<double>(right - left);
    right = left;
  }
  return area / static_cast<double>(sampled ? std::ssize(recall_points_) : objects);
}

void sort_by_falling_score(std::vector<Claim>& claims) {
  std::stable_sort(claims.begin(), claims.end(),
                   [](const Claim& a, const Claim& b) { return a.score > b.score; });
}

std::vector<CurveStep> steps_of(std::span<const Claim> ranked) {
  std::vector<CurveStep> steps;
  CurveStep step{};
  for (const Claim& claim : ranked) {
    step.hits += claim.hits;
    step.claims += claim.hits + claim.false_alarms;
    if (claim.hits > 0) steps.push_back(step);
  }
  return steps;
}

WorkingPoint best_f1(std::span<const Claim> ranked, uint64_t objects) {
  WorkingPoint best{.objects = objects};
  for_each_working_point(ranked, objects, [&](const WorkingPoint& point) {
    if (best.hits == 0 || point.f1() > best.f1()) best = point;
  });
  return best;
}

LaneReader::LaneReader(std::span<const size_t> chosen, size_t lanes) : mask_(words_for(lanes)) {
  for (const size_t lane : chosen) set_lane(mask_.data(), lane);
}

uint32_t LaneReader::count(const uint64_t* bits) const {
  uint32_t total = 0;
  for (size_t word = 0; word < mask_.size(); ++word)
    total += std::popcount(bits[word] & mask_[word]);
  return total;
}

WorkingPoint LaneReader::at(const ImageMatches& image, std::optional<double> threshold) const {
  const ImageMatches* const only = &image;
  WorkingPoint point{.threshold = threshold, .objects = objects({&only, 1})};
  for_each_outcome(image, mask_.size(), [&](DetectionOutcome outcome) {
    if (!threshold || outcome.score() < *threshold) return;
    const Claim counts = claim(outcome);
    point.hits += counts.hits;
    point.false_alarms += counts.false_alarms;
  });
  return point;
}

std::vector<Claim> LaneReader::pooled(std::span<const ImageMatches* const> images) const {
  std::vector<Claim> claims;
  for (const ImageMatches* image : images) {
    for_each_outcome(*image, mask_.size(), [&](DetectionOutcome outcome) {
      const Claim counts = claim(outcome);
      if (counts.hits + counts.false_alarms > 0) claims.push_back(counts);
    });
  }
  sort_by_falling_score(claims);
  return claims;
}

uint64_t LaneReader::objects(std::span<const ImageMatches* const> images) const {
  uint64_t total = 0;
  for (const ImageMatches* image : images) {
    for_each_object(*image, mask_.size(),
                    [&](uint32_t, const uint64_t* lanes) { total += count(lanes); });
  }
  return total;
}

}  // namespace boresight::detail

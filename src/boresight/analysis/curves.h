// Precision-recall curves of one lane: their area, and their best working point.
#pragma once

#include "boresight/metrics/ranking.h"

namespace boresight::detail {

/// The counts just after a hit.
struct CurveStep {
  int64_t hits;
  int64_t claims;  ///< Hits and false alarms.
};

/// The area under a curve's envelope. It keeps a table for the latest number of objects.
class CurveArea {
 public:
  /// Keeps a reference to `recall_points`, which is as in a Recipe.
  explicit CurveArea(std::span<const double> recall_points) : recall_points_(recall_points) {}

  /// A step may stand for several hits in a row. `objects` is positive.
  [[nodiscard]] double operator()(std::span<const CurveStep> steps, int64_t objects);

 private:
  std::span<const double> recall_points_;
  int64_t objects_ = 0;
  std::vector<int32_t> reached_;  // By the number of hits: how many recall points they reach.
};

/// A detection's part in a curve. Over several lanes it can be a hit and a false alarm at once.
struct Claim {
  double score;
  uint32_t hits;
  uint32_t false_alarms;
};

void sort_by_falling_score(std::vector<Claim>& claims);
[[nodiscard]] std::vector<CurveStep> steps_of(std::span<const Claim> ranked);

/// What is left when the detections that score less than `threshold` are dropped.
struct WorkingPoint {
  std::optional<double> threshold;  ///< Empty if nothing is kept.
  uint64_t hits = 0;
  uint64_t false_alarms = 0;
  uint64_t objects = 0;

  [[nodiscard]] uint64_t misses() const { return objects - std::min(hits, objects); }
  // Each is NaN where undefined.
  [[nodiscard]] double precision() const { return share(hits, hits + false_alarms); }
  [[nodiscard]] double recall() const { return share(hits, objects); }
  [[nodiscard]] double f1() const { return share(2 * hits, hits + false_alarms + objects); }

 private:
  static double share(uint64_t part, uint64_t whole) {
    return whole == 0 ? std::numeric_limits<double>::quiet_NaN()
                      : static_cast<double>(part) / static_cast<double>(whole);
  }
};

/// Calls `visit(point)` for each distinct score, from the highest down.
void for_each_working_point(std::span<const Claim> ranked, uint64_t objects, const auto& visit) {
  WorkingPoint point{.objects = objects};
  for (size_t i = 0; i < ranked.size(); ++i) {
    point.threshold = ranked[i].score;
    point.hits += ranked[i].hits;
    point.false_alarms += ranked[i].false_alarms;
    if (i + 1 == ranked.size() || ranked[i + 1].score != ranked[i].score) visit(point);
  }
}

/// Among equals, the highest threshold. Without any hit it keeps every detection.
[[nodiscard]] WorkingPoint best_f1(std::span<const Claim> ranked, uint64_t objects);

/// Reads matches in some of their lanes, and adds those lanes up.
class LaneReader {
 public:
  LaneReader(std::span<const size_t> chosen, size_t lanes);

  [[nodiscard]] Claim claim(DetectionOutcome outcome) const {
    return {outcome.score(), count(outcome.hits()), count(outcome.false_alarms(mask_.size()))};
  }
  /// One image's hits and false alarms from `threshold` up.
  [[nodiscard]] WorkingPoint at(const ImageMatches& image, std::optional<double> threshold) const;
  /// The claims of all images and categories, by falling score.
  [[nodiscard]] std::vector<Claim> pooled(std::span<const ImageMatches* const> images) const;
  [[nodiscard]] uint64_t objects(std::span<const ImageMatches* const> images) const;

 private:
  [[nodiscard]] uint32_t count(const uint64_t* bits) const;

  std::vector<uint64_t> mask_;
};

/// Calls `visit(outcome)` for each of an image's detections.
void for_each_outcome(const ImageMatches& image, size_t words, const auto& visit) {
  for (size_t at = 0; at < image.detections.size(); at += 2 + 2 * words)
    visit(DetectionOutcome{&image.detections[at]});
}

/// Calls `visit(category, lanes)` for each of an image's objects.
void for_each_object(const ImageMatches& image, size_t words, const auto& visit) {
  for (size_t at = 0; at < image.objects.size(); at += 1 + words)
    visit(static_cast<uint32_t>(image.objects[at]), &image.objects[at + 1]);
}

/// How many categories the outcomes can have.
[[nodiscard]] inline size_t category_count(const Catalog& catalog, const Recipe& recipe) {
  return recipe.class_agnostic ? 1 : catalog.categories.size();
}

}  // namespace boresight::detail

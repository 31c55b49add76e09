#include "boresight/metrics/ultralytics_scores.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/sum.h"
#include "boresight/core/text.h"
#include "boresight/metrics/grid.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/metrics/ranking.h"

namespace boresight::detail {
namespace {

constexpr size_t kRecallSamples = 101;
constexpr size_t kScoreSamples = 1000;
constexpr size_t kSmoothingReach = 50;  // Samples to each side.

double mean_of_all(std::span<const double> values) {
  return pairwise_sum(values) / static_cast<double>(values.size());
}

// On the straight line from (x0, y0) to (x1, y1).
double on_line(double x, double x0, double y0, double x1, double y1) {
  return (y1 - y0) / (x1 - x0) * (x - x0) + y0;
}

// The curve has a point for each detection, but only the first and the last at each recall matter.
// `ranks` says where the true positives stand among the `detections`, counting from 1.
double interpolated_ap(std::span<const uint32_t> ranks, size_t detections, double objects,
                       CurveEnd end) {
  static const std::vector<double> recalls = linspace(0, 1, kRecallSamples);
  if (ranks.empty()) return 0;
  std::array<double, kRecallSamples> heights = {};
  size_t sample = kRecallSamples - 1;  // At a recall of 1, the height is 0.
  double next_recall = 1;
  double next_height = 0;  // The envelope, at the first point of the next higher recall.
  for (size_t hits = ranks.size() + 1; hits-- > 0;) {
    const auto count = static_cast<double>(hits);
    const bool is_final = hits == ranks.size();
    const auto last_rank = static_cast<double>(is_final ? detections : ranks[hits] - 1);
    const double last = is_final && end == CurveEnd::kDrops ? 0
                        : hits == 0 ? next_height
                                    : std::max(count / last_rank, next_height);
    const double recall = count / objects;
    for (; sample > 0 && recalls[sample - 1] >= recall; --sample)
      heights[sample - 1] = on_line(recalls[sample - 1], recall, last, next_recall, next_height);
    next_recall = recall;
    if (hits > 0) next_height = std::max(count / ranks[hits - 1], next_height);
  }
  std::array<double, kRecallSamples - 1> strips;
  for (size_t i = 0; i < strips.size(); ++i)
    strips[i] = (recalls[i + 1] - recalls[i]) * (heights[i + 1] + heights[i]) / 2;
  return pairwise_sum(strips);
}

struct ClassCurves {
  std::array<double, kUltralyticsLanes> ap = {};
  // At IoU 0.5, for each sampled score. Empty for a class without objects.
  std::vector<double> precision, recall;
};

const std::vector<double>& sampled_scores() {
  static const std::vector<double> scores = linspace(0, 1, kScoreSamples);
  return scores;
}

void sample_by_score(std::span<const DetectionOutcome> ranked, std::span<const uint32_t> ranks,
                     double objects, ClassCurves& out) {
  out.precision.assign(kScoreSamples, ranked.empty() ? 0 : 1);
  out.recall.assign(kScoreSamples, 0);
  size_t kept = 0;  // The detections that score at least the sample,
  size_t hits = 0;  // and the true positives among them.
  for (size_t sample = kScoreSamples; sample-- > 0;) {
    const double score = sampled_scores()[sample];
    while (kept < ranked.size() && ranked[kept].score() >= score) ++kept;
    if (kept == 0) continue;
    while (hits < ranks.size() && ranks[hits] <= kept) ++hits;
    const auto count = static_cast<double>(hits);
    double& precision = out.precision[sample] = count / static_cast<double>(kept);
    double& recall = out.recall[sample] = count / objects;
    if (kept == ranked.size()) continue;
    const double next = count + static_cast<double>(*ranked[kept].hits() & 1);
    const double above = ranked[kept - 1].score();
    const double below = ranked[kept].score();
    precision = on_line(score, above, precision, below, next / static_cast<double>(kept + 1));
    recall = on_line(score, above, recall, below, next / objects);
  }
}

ClassCurves class_curves(std::span<const DetectionOutcome> ranked, double objects, CurveEnd end) {
  std::array<std::vector<uint32_t>, kUltralyticsLanes> ranks;
  for (uint32_t i = 0; i < ranked.size(); ++i) {
    constexpr uint64_t kLanes = (1 << kUltralyticsLanes) - 1;
    for (uint64_t lanes = *ranked[i].hits() & kLanes; lanes != 0; lanes &= lanes - 1)
      ranks[std::countr_zero(lanes)].push_back(i + 1);
  }
  ClassCurves curves;
  for (size_t lane = 0; lane < kUltralyticsLanes; ++lane)
    curves.ap[lane] = interpolated_ap(ranks[lane], ranked.size(), objects, end);
  sample_by_score(ranked, ranks[0], objects, curves);
  return curves;
}

// The first sampled score at which the classes' mean F1, smoothed, is highest.
size_t best_sample(std::span<const ClassCurves> classes) {
  std::vector<double> f1(kScoreSamples + 2 * kSmoothingReach);
  for (const ClassCurves& one : classes) {
    for (size_t i = 0; i < one.precision.size(); ++i) {
      f1[kSmoothingReach + i] +=
          2 * one.precision[i] * one.recall[i] / (one.precision[i] + one.recall[i] + 1e-16);
    }
  }
  std::fill_n(f1.begin(), kSmoothingReach, f1[kSmoothingReach]);
  std::fill_n(f1.rbegin(), kSmoothingReach, f1[kSmoothingReach + kScoreSamples - 1]);
  std::vector<double> smoothed;
  for (size_t i = 0; i < kScoreSamples; ++i)
    smoothed.push_back(pairwise_sum(std::span(f1).subspan(i, 2 * kSmoothingReach + 1)));
  return std::ranges::max_element(smoothed) - smoothed.begin();
}

}  // namespace

Scores ultralytics_scores(const Summary& summary, CurveEnd end) {
  const std::vector<Catalog::Class>& names = summary.catalog.categories;
  const Ranking ranking(summary.images, std::max<size_t>(names.size(), 1), kUltralyticsLanes, summary.threads);
  std::vector<ClassCurves> classes(names.size());
  parallel_for(classes.size(), summary.threads, [&](size_t slot, size_t) {
    if (const auto objects = static_cast<double>(ranking.objects(slot, 0)); objects > 0)
      classes[slot] = class_curves(ranking.sort(slot), objects, end);
  });
  const size_t best = best_sample(classes);

  Scores scores{.metrics = {{"mAP50-95"}, {"mAP50"}, {"mAP75"}, {"precision"}, {"recall"}}};
  std::array<std::vector<double>, 5> columns;
  for (size_t slot = 0; slot < classes.size(); ++slot) {
    ClassScores& row = scores.per_class.emplace_back(
        ClassScores{names[slot].id,
                    names[slot].name,
                    {{"AP50-95"}, {"AP50"}, {"AP75"}, {"precision"}, {"recall"}}});
    const ClassCurves& one = classes[slot];
    if (one.precision.empty()) continue;
    const std::array values = {mean_of_all(one.ap), one.ap[0], one.ap[5], one.precision[best],
                               one.recall[best]};
    for (size_t i = 0; i < values.size(); ++i) {
      row.metrics[i].value = values[i];
      columns[i].push_back(values[i]);
    }
  }
  for (size_t i = 0; i < columns.size() && !columns[i].empty(); ++i)
    scores.metrics[i].value = mean_of_all(columns[i]);
  scores.table = metrics_table(scores.metrics);
  if (scores.metrics.back().value > 0.0) {
    scores.table += str(" Precision and recall are at IoU 0.5 and a score of {:.3f}.\n",
                        sampled_scores()[best]);
  }
  return scores;
}

}  // namespace boresight::detail

#include "boresight/metrics/mean_ap.h"

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/sum.h"
#include "boresight/core/text.h"
#include "boresight/metrics/ranking.h"

namespace boresight::detail {

double all_points_ap(const PrCurve& curve) {
  std::vector<double> strips;
  double best = 0;
  for (size_t i = curve.size(); i-- > 0;) {
    best = std::max(best, curve[i].precision);
    const double before = i == 0 ? 0 : curve[i - 1].recall;
    if (curve[i].recall != before) strips.push_back((curve[i].recall - before) * best);
  }
  std::reverse(strips.begin(), strips.end());
  return pairwise_sum(strips);
}

double eleven_point_ap(const PrCurve& curve) {
  double area = 0;
  for (int step = 0; step <= 10; ++step) {
    double best = 0;
    for (const PrPoint& point : curve) {
      // As in the reference, a recall of exactly 3/10 falls short of 3 * 0.1.
      if (point.recall >= step * 0.1) best = std::max(best, point.precision);
    }
    area += best / 11;
  }
  return area;
}

double trapezoid_ap(const PrCurve& curve) {
  double area = 0;
  PrPoint before{0, 1};
  for (const PrPoint& point : curve) {
    area += (point.recall - before.recall) * (point.precision + before.precision) / 2;
    before = point;
  }
  return area;
}

Scores mean_ap_scores(const Summary& summary, double (*area)(const PrCurve&)) {
  const std::vector<Catalog::Class>& classes = summary.catalog.categories;
  const Ranking ranking(summary.images, std::max<size_t>(classes.size(), 1), 1, summary.threads);
  Scores scores;
  scores.per_class.resize(classes.size());
  parallel_for(classes.size(), summary.threads, [&](size_t slot, size_t) {
    scores.per_class[slot] = {classes[slot].id, classes[slot].name, {{"AP"}}};
    const auto objects = static_cast<double>(ranking.objects(slot, 0));
    if (objects == 0) return;
    PrCurve curve;
    curve.reserve(ranking.detections(slot));
    double hits = 0;
    for (const DetectionOutcome outcome : ranking.sort(slot)) {
      if ((*outcome.hits() | *outcome.false_alarms(1)) == 0) continue;
      hits += *outcome.hits() != 0 ? 1 : 0;
      curve.push_back({hits / objects, hits / static_cast<double>(curve.size() + 1)});
    }
    scores.per_class[slot].metrics[0].value = area(curve);
  });
  std::vector<double> defined;
  for (const ClassScores& one : scores.per_class) {
    if (one.metrics[0].value) defined.push_back(*one.metrics[0].value);
  }
  scores.metrics = {{"mAP"}};
  if (!defined.empty())
    scores.metrics[0].value = pairwise_sum(defined) / static_cast<double>(defined.size());
  scores.table = metrics_table(scores.metrics);
  return scores;
}

Recipe mean_ap_recipe(double (*area)(const PrCurve&), double threshold) {
  Recipe recipe{.views = {{str("IoU {:.4g}", threshold), 0, threshold}}};
  if (area != trapezoid_ap) recipe.terms = {{.lanes = {0}}};  // A term needs an envelope.
  for (int step = 0; step <= 10 && area == eleven_point_ap; ++step)
    recipe.recall_points.push_back(step * 0.1);
  return recipe;
}

std::string metrics_table(const std::vector<Metric>& metrics, std::string_view unit) {
  size_t width = 0;
  for (const Metric& metric : metrics) width = std::max(width, metric.name.size());
  std::string table;
  for (const Metric& metric : metrics) {
    table += str(" {:<{}} = {}\n", metric.name, width,
                 metric.value ? str("{:.4f}{}", *metric.value, unit) : "undefined");
  }
  return table;
}

}  // namespace boresight::detail

#include "boresight/analysis/findings.h"

#include <algorithm>
#include <numeric>

#include "boresight/analysis/match_rows.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// The envelope's height at each step of recall, as far as the curve gets.
std::vector<double> envelope_of(std::span<const Claim> ranked, uint64_t objects) {
  const std::vector<CurveStep> steps = steps_of(ranked);
  std::vector<double> heights(kCurvePoints);
  for (const auto [hits, claims] : steps) {
    double& height = heights[std::min(hits * (kCurvePoints - 1) / objects, kCurvePoints - 1)];
    height = std::max(height, static_cast<double>(hits) / static_cast<double>(claims));
  }
  for (size_t i = kCurvePoints - 1; i-- > 0;) heights[i] = std::max(heights[i], heights[i + 1]);
  return heights;
}

std::vector<ClassFindings> class_findings(const Summary& summary, const Recipe& recipe,
                                          size_t lanes) {
  std::vector<ClassFindings> classes(category_count(summary.catalog, recipe));
  const Ranking ranking(summary.images, classes.size(), lanes, summary.threads);
  parallel_for(classes.size(), summary.threads, [&](size_t category, size_t) {
    const std::vector<DetectionOutcome> ranked = ranking.sort(category);
    for (const Recipe::View& view : recipe.views) {
      const LaneReader reader({&view.lane, 1}, lanes);
      std::vector<Claim> claims;
      for (const DetectionOutcome outcome : ranked) {
        const Claim claim = reader.claim(outcome);
        if (claim.hits + claim.false_alarms > 0) claims.push_back(claim);
      }
      const uint64_t objects = ranking.objects(category, view.lane);
      if (&view == &recipe.views.front()) classes[category].best = best_f1(claims, objects);
      classes[category].curves.push_back(objects > 0 ? envelope_of(claims, objects)
                                                     : std::vector<double>());
    }
  });
  return classes;
}

// Thresholds far enough apart to tell on a chart, with both ends and the best.
std::vector<WorkingPoint> sweep_of(std::span<const Claim> ranked, const WorkingPoint& best) {
  std::vector<WorkingPoint> sweep;
  if (ranked.empty()) return sweep;
  const double step = ranked.front().score / 200 - ranked.back().score / 200;
  for_each_working_point(ranked, best.objects, [&](const WorkingPoint& point) {
    if (sweep.empty() || *sweep.back().threshold - *point.threshold >= step ||
        point.threshold == best.threshold || point.threshold == ranked.back().score)
      sweep.push_back(point);
  });
  return sweep;
}

std::vector<LoneScore> lowest_scores(const Evaluation& scored, const Matched& matched,
                                     size_t count) {
  std::vector<std::optional<double>> values(matched.images.size());
  parallel_for(values.size(), scored.threads(), [&](size_t i, size_t) {
    const Summary alone{scored.catalog(), {&matched.images[i], 1}, matched.images[i]->profile};
    const auto& joined = matched.recipe.summarize_joined;
    values[i] = (joined ? joined(alone) : scored.protocol().summarize(alone)).metrics.front().value;
  });
  std::vector<LoneScore> lowest;
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t slot = matched.images[i]->slot;
    if (!values[i] || *values[i] == 1) continue;
    lowest.push_back(
        {matched.ids[i], slot == kNone ? "" : scored.truth().image(slot).file_name, *values[i]});
  }
  std::ranges::stable_sort(lowest, {}, &LoneScore::value);
  lowest.resize(std::min(lowest.size(), count));
  return lowest;
}

}  // namespace

Findings::Findings(Evaluation& scored, const std::filesystem::path& results, size_t worst_count)
    : truth(scored.truth()), results_source(printable(results.native())) {
  scored.add_file(results);
  scores = scored.compute(Missing::kError);
  const Matched matched(scored, Missing::kError);
  images = matched.images.size();
  lowest = lowest_scores(scored, matched, worst_count);
}

Findings::Findings(Evaluation& scored, Table results, size_t worst_count)
    : truth(scored.truth()), recipe(scored.protocol().recipe(scored.catalog())) {
  const Protocol& protocol = scored.protocol();
  const size_t threads = scored.threads();
  results_source = results.source;
  scored.add(results, Shard());
  scores = scored.compute(Missing::kEmpty);
  Tally unused;
  protocol.prepare_detections(results);
  found.emplace(std::move(results), truth, protocol.traits(), scored.settings(), threads, unused);
  const Matched matched(scored, Missing::kEmpty);
  const std::vector<const ImageMatches*>& matches = matched.images;
  images = matches.size();
  if (recipe.views.empty()) {
    if (recipe.summarize_joined) lowest = lowest_scores(scored, matched, worst_count);
    return;
  }

  const LaneReader reader({&recipe.views.front().lane, 1}, matched.lanes);
  const std::vector<Claim> pooled = reader.pooled(matches);
  best = best_f1(pooled, reader.objects(matches));
  sweep = sweep_of(pooled, *best);
  classes = class_findings({truth.catalog, matches, {}, threads}, recipe, matched.lanes);

  calibration = calibration_of(pooled);

  ids = matched.ids;
  diagnosed.resize(images);
  if (protocol.similarity(truth)) {
    diagnosed = diagnose_images(scored, *found, matched);
    losses = losses_of(diagnosed, classes.size(), recipe, threads);
    confusions = confusions_of(diagnosed, best->threshold.value_or(0));
    confusions.resize(std::min(confusions.size(), kConfusionsKept));
  }

  std::vector<WorkingPoint> counts;
  for (const ImageMatches* image : matches) counts.push_back(reader.at(*image, best->threshold));
  const auto mistakes = [&](size_t i) { return counts[i].misses() + counts[i].false_alarms; };
  std::vector<size_t> order(images);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return mistakes(a) > mistakes(b); });
  for (const size_t i : order) {
    if (worst.size() == worst_count || mistakes(i) == 0) break;
    const uint32_t slot = matches[i]->slot;
    worst.push_back({matched.ids[i], slot == kNone ? ImageInfo() : truth.image(slot), counts[i]});
  }
}

}  // namespace boresight::detail

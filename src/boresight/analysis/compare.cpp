#include "boresight/analysis/compare.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "boresight/analysis/resampled_scores.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/protocols/map_protocol.h"

namespace boresight::detail {
namespace {

constexpr size_t kMovedImages = 20;
// With fewer images or videos, resamples prove nothing: five images all favour one of two equal
// models one time in sixteen.
constexpr size_t kTooFewUnits = 6;
// Differences this small come from the order of a sum.
constexpr double kRounding = 1e-12;

std::vector<double> column_of(const std::vector<Resampled>& resamples,
                              std::vector<double> Resampled::* list, size_t index) {
  std::vector<double> values;
  for (const Resampled& resample : resamples) values.push_back((resample.*list).at(index));
  return values;
}

void warn_if_few(std::vector<std::string>& warnings, size_t units, const std::string& unit) {
  if (units >= kFewUnits) return;
  warnings.push_back(str("With only {}, the intervals are too narrow. Score at least {}.",
                         counted(units, unit), kFewUnits));
}

// The fingerprint does not cover label maps, which are read only as they are scored.
void require_same_maps(const Sample& a, const Sample& b) {
  const auto state_of = [](const Sample& sample, size_t i) {
    return dynamic_cast<const MapState*>(sample.images()[i]->state.get());
  };
  if ((a.images().empty() || state_of(a, 0) == nullptr) &&
      (b.images().empty() || state_of(b, 0) == nullptr))
    return;
  if (a.units() != b.units()) {
    fail("A and B were given different images ({} and {}); add the same images to both",
         a.units().size(), b.units().size());
  }
  for (size_t i = 0; i < a.images().size(); ++i) {
    const MapState* const first = state_of(a, i);
    const MapState* const second = state_of(b, i);
    if (first != nullptr && second != nullptr && first->truth_digest == second->truth_digest)
      continue;
    fail("A and B were scored against different ground truth for image {}; give both the same",
         show(a.units()[i]));
  }
}

// A warning that both have is about the ground truth, or is as true of one as of the other.
std::vector<std::string> warnings_of(const Scores& a, const Scores& b) {
  const auto has = [](const Scores& scores, const std::string& warning) {
    return std::find(scores.warnings.begin(), scores.warnings.end(), warning) !=
           scores.warnings.end();
  };
  std::vector<std::string> warnings;
  for (const std::string& warning : a.warnings)
    warnings.push_back((has(b, warning) ? "" : "A: ") + warning);
  for (const std::string& warning : b.warnings) {
    if (!has(a, warning)) warnings.push_back("B: " + warning);
  }
  return warnings;
}

Change change_of(const Metric& a, const Metric& b, const std::vector<double>& differences,
                 double confidence, size_t units) {
  Change change{.name = a.name, .a = a.value, .b = b.value};
  change.interval = percentile_interval(differences, change.difference(), confidence, false);
  if (!change.interval) return change;
  const auto [low, high] = *change.interval;
  if (std::max(-low, high) <= kRounding) {
    change.verdict = Verdict::kSame;
  } else if (units >= kTooFewUnits && (low > kRounding || high < -kRounding)) {
    change.verdict = (low > 0) == a.higher_is_better ? Verdict::kBetter : Verdict::kWorse;
  }
  return change;
}

// Calls `take(unit, scores)` with each unit's scores alone, from many threads.
void score_each_unit(const Sample& sample, const std::vector<uint32_t>& unit_of, size_t units,
                     const auto& take) {
  std::vector<std::vector<const ImageMatches*>> images(units);
  for (size_t i = 0; i < unit_of.size(); ++i) images[unit_of[i]].push_back(sample.images()[i]);
  parallel_for(units, sample.threads(),
               [&](size_t unit, size_t) { take(unit, sample.summarize(images[unit])); });
}

// The units that hold each category's objects or, without objects, in which it has a score. Empty
// if the matches do not tell.
std::vector<size_t> units_by_class(const Sample& sample, const std::vector<uint32_t>& unit_of,
                                   size_t units) {
  if (sample.recipe().class_agnostic || sample.scores().per_class.empty()) return {};
  if (sample.recipe().views.empty()) {
    std::vector<std::atomic<size_t>> counts(sample.scores().per_class.size());
    score_each_unit(sample, unit_of, units, [&](size_t, const Resampled& own) {
      for (size_t i = 0; i < counts.size(); ++i) {
        if (!std::isnan(own.classes[i])) ++counts[i];
      }
    });
    return {counts.begin(), counts.end()};
  }
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  for (size_t i = 0; i < unit_of.size(); ++i) {
    for_each_object(*sample.images()[i], words_for(sample.lanes()),
                    [&](uint32_t category, const uint64_t* lanes) {
                      if (has_lane(lanes, sample.recipe().views.front().lane))
                        pairs.emplace_back(category, unit_of[i]);
                    });
  }
  std::sort(pairs.begin(), pairs.end());
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  std::vector<size_t> counts(sample.header().catalog.categories.size());
  for (const auto& pair : pairs) ++counts[pair.first];
  return counts;
}

void keep_those_that_moved(std::vector<Change>& changes) {
  const auto distance = [](const Change& c) { return std::abs(c.difference().value_or(0)); };
  std::erase_if(changes, [&](const Change& change) { return distance(change) <= kRounding; });
  std::stable_sort(changes.begin(), changes.end(),
                   [&](const Change& x, const Change& y) { return distance(x) > distance(y); });
}

// Averaged over the headline's lanes, so that tighter boxes show as fewer mistakes.
std::vector<double> mistakes_by_unit(const Sample& sample, const std::vector<uint32_t>& unit_of,
                                     size_t units) {
  const Recipe& recipe = sample.recipe();
  const std::vector<size_t> lanes =
      recipe.terms.empty() ? std::vector{recipe.views.front().lane} : recipe.terms.front().lanes;
  const LaneReader reader(lanes, sample.lanes());
  const WorkingPoint best =
      best_f1(reader.pooled(sample.images()), reader.objects(sample.images()));
  std::vector<double> mistakes(units);
  for (size_t i = 0; i < unit_of.size(); ++i) {
    const WorkingPoint own = reader.at(*sample.images()[i], best.threshold);
    mistakes[unit_of[i]] += static_cast<double>(own.misses() + own.false_alarms);
  }
  for (double& count : mistakes) count /= static_cast<double>(lanes.size());
  return mistakes;
}

std::vector<double> headline_by_unit(const Sample& sample, const std::vector<uint32_t>& unit_of,
                                     size_t units) {
  std::vector<double> values(units);
  score_each_unit(sample, unit_of, units,
                  [&](size_t unit, const Resampled& own) { values[unit] = own.metrics.front(); });
  return values;
}

void add_moved_images(Comparison& result, const Sample& a, const Sample& b,
                      const Bootstrap& bootstrap) {
  const bool has_claims = !a.recipe().views.empty();
  result.image_measure = has_claims ? "mistakes" : result.metrics.front().name;
  const std::array samples = {&a, &b};
  std::array<std::vector<double>, 2> values;
  parallel_for(2, a.threads(), [&](size_t side, size_t) {
    values[side] = (has_claims ? mistakes_by_unit : headline_by_unit)(
        *samples[side], bootstrap.unit_of(side), result.units);
  });
  for (size_t unit = 0; unit < result.units; ++unit) {
    const Id& id = bootstrap.units()[unit];
    if (!std::isnan(values[0][unit] - values[1][unit]))
      result.images.push_back({id, id.str(), values[0][unit], values[1][unit]});
  }
  keep_those_that_moved(result.images);
  result.images.resize(std::min(result.images.size(), kMovedImages));
}

}  // namespace

void require_comparable(const Sample& a, const Sample& b) {
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const Settings& others = other->header().settings;
    for (const auto& [name, value] : one->header().settings) {
      if (!others.contains(name) || others.at(name) != value)
        fail("A and B were scored with different {}; give both the same settings", printable(name));
    }
  }
  if (a.header().fingerprint != b.header().fingerprint)
    fail("A and B were scored against different ground truth; give both the same");
  const auto slots = [](const Sample& sample) {
    std::vector<uint32_t> known;
    for (const ImageMatches* image : sample.matched().given.images) {
      if (image->slot != kNone) known.push_back(image->slot);
    }
    return known;
  };
  if (slots(a) != slots(b)) {
    fail("A and B were given different images ({} and {}); add the same images to both",
         slots(a).size(), slots(b).size());
  }
  require_same_maps(a, b);
}

std::vector<Change> metric_changes(const Sample& a, const Sample& b,
                                   const std::vector<Resampled>& differences, double confidence,
                                   size_t units) {
  std::vector<Change> changes;
  for (size_t i = 0; i < a.scores().metrics.size(); ++i) {
    changes.push_back(change_of(a.scores().metrics[i], b.scores().metrics.at(i),
                                column_of(differences, &Resampled::metrics, i), confidence, units));
  }
  return changes;
}

Intervals intervals_of(const Sample& sample, const BootstrapOptions& options) {
  const Bootstrap bootstrap({&sample}, options);
  const std::vector<Resampled> resamples = bootstrap.run();
  Intervals result{sample.scores(), {}, sample.unit_name(), bootstrap.units().size(), options};
  // Resamples lack some rare classes and repeat hits, and both shift AP. In a difference the
  // shifts cancel, but here they must be allowed for.
  for (size_t i = 0; i < result.scores.metrics.size(); ++i) {
    result.interval.push_back(percentile_interval(column_of(resamples, &Resampled::metrics, i),
                                                  result.scores.metrics[i].value,
                                                  options.confidence, true));
  }
  warn_if_few(result.scores.warnings, result.units, result.unit);
  return result;
}

}  // namespace boresight::detail

namespace boresight {

Intervals intervals(const Evaluator& evaluator, const BootstrapOptions& options) {
  return detail::intervals_of(detail::Sample(evaluator, options.missing), options);
}

Comparison compare(const Evaluator& a, const Evaluator& b, const BootstrapOptions& options) {
  using namespace detail;
  Sample first(a, options.missing);
  Sample second(b, options.missing);
  require_comparable(first, second);
  first.keep_classes_of(second);
  second.keep_classes_of(first);
  const Bootstrap bootstrap({&first, &second}, options);
  const Scores& before = first.scores();
  const Scores& after = second.scores();
  std::vector<size_t> moved;
  for (size_t i = 0; i < before.per_class.size(); ++i) {
    const Metric& metric = before.per_class[i].metrics.front();
    if (metric.value != after.per_class.at(i).metrics.front().value) moved.push_back(i);
  }
  const std::vector<Resampled> resamples = bootstrap.run(moved);
  Comparison result{.protocol = before.protocol,
                    .unit = first.unit_name(),
                    .units = bootstrap.units().size(),
                    .options = options,
                    .warnings = warnings_of(before, after)};
  warn_if_few(result.warnings, result.units, result.unit);
  result.metrics = metric_changes(first, second, resamples, options.confidence, result.units);
  const std::vector<size_t> support = units_by_class(first, bootstrap.unit_of(0), result.units);
  if (!before.per_class.empty())
    result.class_measure = before.per_class.back().metrics.front().name;
  for (size_t column = 0; column < moved.size(); ++column) {
    const size_t i = moved[column];
    const ClassScores& row = before.per_class[i];
    Change change = change_of(row.metrics.front(), after.per_class.at(i).metrics.front(),
                              column_of(resamples, &Resampled::classes, column), options.confidence,
                              support.empty() ? result.units : support.at(i));
    change.name = row.name;
    change.id = row.id;
    result.classes.push_back(std::move(change));
  }
  keep_those_that_moved(result.classes);
  add_moved_images(result, first, second, bootstrap);
  return result;
}

}  // namespace boresight

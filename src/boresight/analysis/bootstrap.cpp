#include "boresight/analysis/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "boresight/core/parallel.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"
#include "boresight/eval/explain.h"

namespace boresight::detail {

Sample::Sample(const Evaluator& evaluator, Missing missing) {
  State state = read_state(evaluator.to_bytes(), "the evaluator's state");
  header_ = std::make_shared<StateHeader>(state.header);
  evaluation_ = std::make_shared<Evaluation>(std::move(state), Evaluation::of(evaluator).threads());
  scores_ = evaluation_->compute(missing);
  matched_.emplace(*evaluation_, missing);
  find_units();
}

Sample::Sample(const Sample& whole, std::span<const Id> images)
    : header_(whole.header_), evaluation_(whole.evaluation_) {
  matched_.emplace(*evaluation_, whole.matched().given.only(images));
  scores_ = scores_of(*evaluation_, matched_->given.images, threads(), false);
  find_units();
}

void Sample::find_units() {
  by_video_ = recipe().join != nullptr;
  for (const Id& id : matched_->ids) {
    units_.push_back(recipe().join ? id : evaluation_->protocol().video_of(id));
    by_video_ |= units_.back() != id;
  }
  if (!recipe().terms.empty())
    reweighter_.emplace(Summary{header_->catalog, images(), {}, threads()}, recipe(), lanes());
}

void Sample::keep_classes_of(const Sample& other) {
  std::set<Id> shared;
  for (const ClassScores& row : other.scores_.per_class) shared.insert(row.id);
  std::erase_if(scores_.per_class,
                [&](const ClassScores& row) { return !shared.contains(row.id); });
}

Resampled Sample::weighted(std::span<const uint32_t> weights) const {
  return reweighter_ ? reweighter_->score(weights) : repeated(weights);
}

Resampled Sample::repeated(std::span<const uint32_t> weights) const {
  std::vector<const ImageMatches*> drawn;
  if (recipe().summarize_joined) {
    for (size_t i = 0; i < images().size(); ++i) drawn.insert(drawn.end(), weights[i], images()[i]);
    return summarize(drawn);
  }
  for (size_t i = 0; i < matched_->given.images.size(); ++i) {
    const uint32_t place = matched_->place_of_given[i];
    if (place != kNone) drawn.insert(drawn.end(), weights[place], matched_->given.images[i]);
  }
  return summarize(drawn);
}

Resampled Sample::summarize(std::span<const ImageMatches* const> images) const {
  const Summary summary{header_->catalog, images, total_profile(images), 1};
  const Scores scores = recipe().summarize_joined ? recipe().summarize_joined(summary)
                                                  : evaluation_->protocol().summarize(summary);
  Resampled result;
  for (const Metric& metric : scores.metrics) result.metrics.push_back(metric.value.value_or(NAN));
  // Where classes are found in the images, a draw may lack some. They are then in order of id.
  auto drawn = scores.per_class.begin();
  for (const ClassScores& row : scores_.per_class) {
    while (drawn != scores.per_class.end() && drawn->id < row.id) ++drawn;
    const bool is_drawn = drawn != scores.per_class.end() && drawn->id == row.id;
    result.classes.push_back(is_drawn ? (drawn++)->metrics.front().value.value_or(NAN) : NAN);
  }
  return result;
}

Bootstrap::Bootstrap(std::vector<const Sample*> samples, const BootstrapOptions& options)
    : samples_(std::move(samples)), options_(options) {
  if (!(options.confidence >= 0.5 && options.confidence < 1)) {
    fail("`confidence` is {}; give a fraction from 0.5 to below 1, such as 0.95",
         options.confidence);
  }
  // With fewer, no resample would lie beyond either end of the interval.
  const double fewest = std::ceil(2 / (1 - options.confidence) - 1e-6);
  if (options.resamples < fewest || options.resamples > kMaxResamples) {
    fail("`resamples` is {}; at a confidence of {}, give from {} to {}", options.resamples,
         options.confidence, fewest, kMaxResamples);
  }
  for (const Sample* sample : samples_)
    units_.insert(units_.end(), sample->units().begin(), sample->units().end());
  std::sort(units_.begin(), units_.end());
  units_.erase(std::unique(units_.begin(), units_.end()), units_.end());
  for (const Sample* sample : samples_) {
    std::vector<uint32_t>& places = unit_of_.emplace_back();
    for (const Id& unit : sample->units())
      places.push_back(std::lower_bound(units_.begin(), units_.end(), unit) - units_.begin());
  }
}

std::vector<Resampled> Bootstrap::run(std::span<const size_t> classes) const {
  std::vector<Resampled> results(options_.resamples);
  // One sample at a time, so that its plan stays in the cache.
  for (size_t index = 0; index < samples_.size(); ++index) {
    parallel_for(results.size(), samples_[0]->threads(), [&](size_t resample, size_t) {
      Random random{options_.seed, resample};
      std::vector<uint32_t> draws(units_.size());
      for (size_t i = 0; i < draws.size(); ++i) ++draws[random.below(draws.size())];
      std::vector<uint32_t> weights;
      for (const uint32_t unit : unit_of_[index]) weights.push_back(draws[unit]);
      Resampled scores = samples_[index]->weighted(weights);
      std::vector<double> kept(classes.size());
      for (size_t i = 0; i < kept.size(); ++i) kept[i] = scores.classes.at(classes[i]);
      scores.classes = std::move(kept);
      if (index > 0) {
        for (const auto list : {&Resampled::metrics, &Resampled::classes}) {
          for (size_t i = 0; i < (scores.*list).size(); ++i)
            (scores.*list)[i] -= (results[resample].*list).at(i);
        }
      }
      results[resample] = std::move(scores);
    });
  }
  return results;
}

std::optional<Interval> percentile_interval(std::vector<double> values,
                                            std::optional<double> estimate, double confidence,
                                            bool allow_for_bias) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (!estimate || values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  const auto quantile = [&](double share) {
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                     place - static_cast<double>(below));
  };
  // Taking the bias out once centres it on the estimate; twice, on what endless images would give.
  const double bias = allow_for_bias ? quantile(0.5) - *estimate : 0;
  const double low = quantile((1 - confidence) / 2) - std::max(bias, 2 * bias);
  const double high = quantile((1 + confidence) / 2) - std::min(bias, 2 * bias);
  Interval interval{std::min(low, *estimate), std::max(high, *estimate)};
  // A shift must not carry it past what a score can be.
  if (values.front() >= 0 && *estimate >= 0) interval.low = std::max(interval.low, 0.0);
  if (values.back() <= 1 && *estimate <= 1) interval.high = std::min(interval.high, 1.0);
  return interval;
}

}  // namespace boresight::detail

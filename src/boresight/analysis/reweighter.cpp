#include "boresight/analysis/reweighter.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/parallel.h"

namespace boresight::detail {

// One category's matches, each with its image's place in the list.
struct Reweighter::Source {
  struct Object {
    const uint64_t* lanes;
    uint32_t image;
  };

  size_t words = 0;
  std::vector<Object> objects;
  std::vector<DetectionOutcome> ranked;
  std::vector<uint32_t> images;
};

Reweighter::Reweighter(const Summary& summary, Recipe recipe, size_t lanes)
    : recipe_(std::move(recipe)), plans_(category_count(summary.catalog, recipe_)) {
  const size_t words = words_for(lanes);
  std::vector<Source> sources(plans_.size(), {words});
  // An outcome points into its image's words, which is how its image is found after the sort.
  std::vector<const uint64_t*> starts;
  std::vector<uint32_t> owners;
  for (uint32_t i = 0; i < summary.images.size(); ++i) {
    if (!summary.images[i]->detections.empty()) owners.push_back(i);
    for_each_object(*summary.images[i], words, [&](uint32_t category, const uint64_t* counted) {
      sources[category].objects.push_back({counted, i});
    });
  }
  const auto start_of = [&](uint32_t i) { return summary.images[i]->detections.data(); };
  std::sort(owners.begin(), owners.end(),
            [&](uint32_t a, uint32_t b) { return std::less()(start_of(a), start_of(b)); });
  for (const uint32_t i : owners) starts.push_back(start_of(i));

  const Ranking ranking(summary.images, plans_.size(), lanes, summary.threads);
  parallel_for(plans_.size(), summary.threads, [&](size_t category, size_t) {
    Source source = std::move(sources[category]);
    if (source.objects.empty()) return;
    source.ranked = ranking.sort(category);
    for (const DetectionOutcome outcome : source.ranked) {
      const auto after = std::upper_bound(starts.begin(), starts.end(), outcome.data, std::less());
      source.images.push_back(owners[after - starts.begin() - 1]);
    }
    plans_[category] = plan(category, source);
  });
}

Reweighter::Plan Reweighter::plan(uint32_t category, const Source& source) const {
  Plan plan;
  for (size_t index = 0; index < recipe_.terms.size(); ++index) {
    const Recipe::Term& term = recipe_.terms[index];
    if (term.categories && std::find(term.categories->begin(), term.categories->end(), category) ==
                               term.categories->end())
      continue;
    std::vector<uint64_t> wanted(source.words);
    for (const size_t lane : term.lanes) set_lane(wanted.data(), lane);
    // AP50 reads a curve that AP has drawn already.
    for (size_t i = 0; term.is_precision && i < plan.bundles.size(); ++i) {
      const Bundle& drawn = plan.bundles[i];
      const uint64_t shared = drawn.lanes & wanted[drawn.word];
      if (!drawn.is_precision || drawn.cap != term.cap || shared == 0) continue;
      plan.uses.push_back({index, i, shared});
      wanted[drawn.word] &= ~shared;
    }
    for (size_t word = 0; word < source.words; ++word) {
      while (wanted[word] != 0) {
        Bundle bundle{term.is_precision, word, wanted[word], term.cap};
        const int first = std::countr_zero(wanted[word]);
        for (const auto& [lanes, image] : source.objects) {
          const bool counts = (lanes[word] >> first & 1) != 0;
          bundle.lanes &= counts ? lanes[word] : ~lanes[word];
          if (counts) bundle.objects.push_back(image);
        }
        wanted[word] &= ~bundle.lanes;
        if (bundle.objects.empty()) continue;
        add_events(bundle, source);
        plan.uses.push_back({index, plan.bundles.size(), bundle.lanes});
        plan.bundles.push_back(std::move(bundle));
      }
    }
  }
  return plan;
}

void Reweighter::add_events(Bundle& bundle, const Source& source) {
  const auto event_at = [&](size_t i) {
    const DetectionOutcome outcome = source.ranked[i];
    const uint64_t lanes = outcome.rank() < bundle.cap ? bundle.lanes : 0;
    return Event{outcome.hits()[bundle.word] & lanes,
                 outcome.false_alarms(source.words)[bundle.word] & lanes, source.images[i],
                 static_cast<uint32_t>(bundle.plain.size()), 1};
  };
  if (!bundle.is_precision) {
    for (size_t i = 0; i < source.ranked.size(); ++i) {
      Event event = event_at(i);
      event.hits = std::popcount(event.hits);  // Recall needs only their number.
      if (event.hits != 0) bundle.events.push_back(event);
    }
    return;
  }
  size_t last_hit = 0;
  for (size_t first = 0, end = 0; first < source.ranked.size(); first = end) {
    bool any_hit = false;
    for (; end < source.ranked.size() && source.images[end] == source.images[first] &&
           source.ranked[end].score() == source.ranked[first].score();
         ++end)
      any_hit |= event_at(end).hits != 0;
    const size_t start = bundle.events.size();
    for (size_t i = first; i < end; ++i) {
      const Event event = event_at(i);
      if (!any_hit && event.false_alarms == bundle.lanes) {
        bundle.plain.push_back(event.image);
      } else if ((event.hits | event.false_alarms) != 0) {
        bundle.events.push_back(event);
      }
    }
    if (!any_hit) continue;
    last_hit = bundle.events.size();
    bundle.events[start].tied = last_hit - start;
  }
  bundle.events.resize(last_hit);  // What follows the last hit changes no area.
  bundle.plain.resize(last_hit == 0 ? 0 : bundle.events.back().plain_before);
}

// Draws bundles' curves under one set of weights.
class Reweighter::Tracer {
 public:
  Tracer(std::span<const uint32_t> weights, const Recipe& recipe)
      : weights_(weights.data()), area_(recipe.recall_points) {}

  // Fills in the value of each lane, or returns false if no object was drawn.
  bool trace(const Bundle& bundle, std::array<double, 64>& values) {
    const int64_t objects = weigh(bundle.objects);
    if (objects == 0) return false;
    if (bundle.is_precision) {
      gather(bundle);
      for (uint64_t rest = bundle.lanes; rest != 0; rest &= rest - 1)
        values[std::countr_zero(rest)] = area_(steps(std::countr_zero(rest)), objects);
      return true;
    }
    uint64_t hits = 0;
    for (const Event& event : bundle.events) hits += event.hits * weights_[event.image];
    values.fill(static_cast<double>(hits) /
                static_cast<double>(objects * std::popcount(bundle.lanes)));
    return true;
  }

 private:
  struct Drawn {
    uint64_t hits;
    uint64_t claims;
    int64_t weight;
    int64_t plain;  // The weight of the plain false alarms before it.
  };

  [[nodiscard]] int64_t weigh(std::span<const uint32_t> images) const {
    int64_t total = 0;
    for (const uint32_t image : images) total += weights_[image];
    return total;
  }

  void gather(const Bundle& bundle) {
    // Running totals, as the stretches between events are too short and uneven to loop over.
    running_.resize(bundle.plain.size() + 1);
    int64_t total = running_[0] = 0;
    for (size_t i = 0; i < bundle.plain.size(); ++i)
      running_[i + 1] = total += weights_[bundle.plain[i]];

    drawn_.resize(bundle.events.size());
    size_t count = 0;
    for (size_t i = 0; i < bundle.events.size(); i += bundle.events[i].tied) {
      const Event& event = bundle.events[i];
      const uint32_t weight = weights_[event.image];
      const int64_t plain = running_[event.plain_before];
      if (event.tied == 1) {
        drawn_[count] = {event.hits, event.hits | event.false_alarms, weight, plain};
        count += weight != 0 ? 1 : 0;
        continue;
      }
      // Two copies of a tied hit and false alarm rank hit, false, hit, false: no weight says that.
      drawn_.resize(drawn_.size() + size_t{weight} * event.tied);
      for (uint32_t copy = 0; copy < weight; ++copy) {
        for (const Event& tied : std::span(bundle.events).subspan(i, event.tied))
          drawn_[count++] = {tied.hits, tied.hits | tied.false_alarms, 1, plain};
      }
    }
    drawn_.resize(count);
    steps_.resize(count);
  }

  [[nodiscard]] std::span<const CurveStep> steps(int lane) {
    CurveStep* next = steps_.data();
    int64_t hits = 0;
    int64_t claims = 0;
    for (const Drawn& event : drawn_) {
      const auto hit = static_cast<int64_t>(event.hits >> lane & 1);
      hits += hit * event.weight;
      claims += static_cast<int64_t>(event.claims >> lane & 1) * event.weight;
      *next = {hits, claims + event.plain};
      next += hit;
    }
    return {steps_.data(), next};
  }

  const uint32_t* weights_;
  CurveArea area_;
  Column<int64_t> running_;
  Column<Drawn> drawn_;
  Column<CurveStep> steps_;
};

Resampled Reweighter::score(std::span<const uint32_t> weights) const {
  struct Mean {
    double sum = 0;
    size_t count = 0;

    [[nodiscard]] double value() const {
      return count == 0 ? NAN : sum / static_cast<double>(count);
    }
  };
  Tracer tracer(weights, recipe_);
  std::vector<Mean> means(recipe_.terms.size());
  std::vector<std::array<double, 64>> values;
  std::vector<bool> defined;
  Resampled result;
  result.classes.reserve(plans_.size());
  for (const Plan& plan : plans_) {
    values.resize(std::max(values.size(), plan.bundles.size()));
    defined.clear();
    for (size_t i = 0; i < plan.bundles.size(); ++i)
      defined.push_back(tracer.trace(plan.bundles[i], values[i]));
    Mean own;
    for (const Use& use : plan.uses) {
      if (!defined[use.bundle]) continue;
      Mean part;
      for (uint64_t rest = use.lanes; rest != 0; rest &= rest - 1, ++part.count)
        part.sum += values[use.bundle][std::countr_zero(rest)];
      means[use.term] = {means[use.term].sum + part.sum, means[use.term].count + part.count};
      if (use.term == 0) own = {own.sum + part.sum, own.count + part.count};
    }
    if (recipe_.absent_is_zero && own.count == 0) own.count = 1;
    if (!recipe_.class_agnostic) result.classes.push_back(own.value());
  }
  for (size_t term = 0; term < means.size(); ++term) {
    if (recipe_.absent_is_zero && means[term].count > 0)
      means[term].count = plans_.size() * recipe_.terms[term].lanes.size();
    result.metrics.push_back(means[term].value());
  }
  return result;
}

}  // namespace boresight::detail

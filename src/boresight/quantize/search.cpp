#include "boresight/quantize/search.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

namespace boresight::detail {
namespace {

// At this share of float's time, no more layers are timed in float.
constexpr double kFastEnough = 0.7;
constexpr size_t kMaxReturnTrials = 6;
constexpr size_t kMaxCulprits = 4;

// Over that of 8-bit weights alone: int8 layers have 7-bit weights, and round their inputs too.
constexpr double kInt8NoiseOverWeights = 3;

// The share of a large model's weights that its last layers may keep in float.
constexpr double kLastLayersShare = 0.01;

struct OutOfTime : std::exception {};

// No later layer averages out the last layers' errors, and a short search ranks too coarsely to
// find them: the 1,024 weights that give DETR's boxes cost 0.03 AP in 8 bits.
size_t count_before_last_layers(const std::vector<Layer>& layers) {
  double spare = 0;
  for (const Layer& layer : layers) spare += kLastLayersShare * layer.weights;
  size_t count = layers.size();
  while (count > 1 && layers[count - 1].weights <= spare) spare -= layers[--count].weights;
  return count;
}

class RecipeSearch {
 public:
  RecipeSearch(const Choices& choices, const Judges& judges)
      : choices_(choices),
        judges_(judges),
        count_(is_short() ? count_before_last_layers(choices.layers) : choices.layers.size()),
        spared_(count_, Precision::kFloat) {
    double weights = 1;
    for (const Layer& layer : choices.layers) weights += layer.weights;
    for (const Layer& layer : choices.layers)
      costs_.push_back(1 + layer.weights * count_ / weights);
  }

  SearchResult run(double allowance) {
    SearchResult result;
    Int8Recipe recipe;
    try {
      expect(choices_.methods.size() + 3 + 2 * splits(1) + trials_after_ranking());
      result.floor = loss(uniform(0, Precision::kFloat));
      limit_ = result.floor + allowance;
      recipe = accurate(result.floor, allowance);
      expect(is_short() ? 1 : 2 + kMaxFallbacks);
      if (judges_.slowdown) recipe = fast_enough(recipe);
    } catch (const OutOfTime&) {
      hurried_ = true;
      if (recipe.layers.empty()) recipe = best_so_far();
    }
    for (const Int8Recipe& candidate : with_fallbacks(recipe)) {
      const bool known = losses_.contains(candidate) || (!is_short() && has_time_for(1));
      result.candidates.push_back(
          {candidate, known ? std::optional(loss(candidate)) : std::nullopt});
    }
    result.limit = limit_;
    result.hurried = hurried_;
    return result;
  }

 private:
  struct Stretch {
    size_t begin, end;
    double harm;
  };

  [[nodiscard]] Int8Recipe uniform(size_t method, Precision precision) const {
    Int8Recipe recipe{method, std::vector(count_, precision)};
    recipe.layers.resize(choices_.layers.size(), Precision::kFloat);
    return recipe;
  }
  [[nodiscard]] size_t float_count(const Int8Recipe& recipe) const {
    return count_ - std::ranges::count(recipe.layers, Precision::kInt8);
  }
  static bool has_int8(const Int8Recipe& recipe) {
    return std::ranges::count(recipe.layers, Precision::kInt8) > 0;
  }

  [[nodiscard]] bool is_short() const { return static_cast<bool>(judges_.rough_disagreement); }
  [[nodiscard]] size_t depth() const { return std::bit_width(count_); }
  [[nodiscard]] size_t splits(size_t effort) const {
    return std::min(count_ - 1, effort * depth() / (is_short() ? 2 : 1));
  }
  [[nodiscard]] size_t trials_after_ranking() const {
    return is_short() ? 2 : 2 + kMaxFallbacks + choices_.methods.size();
  }
  void expect(size_t trials) const {
    if (judges_.expect) judges_.expect(trials);
  }
  [[nodiscard]] bool has_time_for(size_t trials) const {
    return !judges_.trials_left || judges_.trials_left() >= trials;
  }

  Int8Recipe accurate(double floor, double allowance) {
    Int8Recipe recipe = with_best_method(uniform(0, Precision::kInt8));
    store_weights_if_harmless(floor, allowance);
    const size_t splitting = splits(fits(recipe) ? 1 : 2);
    const size_t choosing = fits(recipe) ? 0 : depth() + (is_short() ? 0 : kMaxReturnTrials);
    expect(1 + 2 * splitting + choosing + trials_after_ranking());
    rank_layers(recipe.method, floor, splitting, choosing);
    expect(choosing + trials_after_ranking());
    recipe = with_culprits_first(recipe.method, allowance);
    if (is_short()) return recipe;
    // While a ruinous layer was in int8, the methods could hardly be told apart.
    if (const Int8Recipe rival = with_best_method(recipe); rival != recipe) {
      const Int8Recipe shorter = shortest_prefix(rival.method);
      recipe = float_count(shorter) < float_count(rival) ? shorter : rival;
    }
    return without_needless(recipe);
  }

  // Of the recipes tried, the leanest that fits, or else the closest.
  [[nodiscard]] Int8Recipe best_so_far() const {
    const auto rank = [&](const std::pair<const Int8Recipe, double>& trial) {
      const auto& [recipe, found] = trial;
      const bool usable = has_int8(recipe) && !probes_.contains(recipe);
      return std::tuple(!usable, found > limit_ ? count_ : float_count(recipe), found);
    };
    return std::ranges::min_element(losses_, {}, rank)->first;
  }

  // The trials of all float and of all int8 always take place.
  double loss(const Int8Recipe& recipe) {
    const auto known = losses_.find(recipe);
    if (known != losses_.end()) return known->second;
    if (losses_.size() >= 2 && !has_time_for(1)) throw OutOfTime();
    return losses_.emplace(recipe, judges_.disagreement(recipe)).first->second;
  }
  bool fits(const Int8Recipe& recipe) { return loss(recipe) <= limit_; }

  Int8Recipe with_best_method(Int8Recipe best) {
    for (size_t method = 0; method < choices_.methods.size(); ++method) {
      const Int8Recipe other{method, best.layers};
      if (loss(other) < loss(best)) best = other;
    }
    return best;
  }

  void store_weights_if_harmless(double floor, double allowance) {
    Int8Recipe stored = uniform(0, Precision::kFloat);
    for (size_t i = 0; i < count_; ++i) {
      const Layer& layer = choices_.layers[i];
      if (layer.positions > 0 && layer.weights >= kLeastStoredWeights)
        stored.layers[i] = Precision::kInt8Weights;
    }
    const double rounding = loss(stored) - floor;
    if (rounding <= allowance / 2) {
      spared_ = stored.layers;
    } else if (is_short() && judges_.will_be_scored && rounding <= 2 * allowance) {
      // Some models, such as DETR, reshuffle their detections under any noise, so that only a model
      // that is nearly all float would agree. Labels can tell that from a loss, if they get the
      // chance.
      spared_ = stored.layers;
      limit_ = floor + kInt8NoiseOverWeights * rounding;
    }
  }

  // Puts one stretch of layers in int8 at a time, which shows its harm with no other noise in the
  // way, and keeps halving the most harmful stretch.
  void rank_layers(size_t method, double floor, size_t most_splits, size_t trials_to_spare) {
    const auto measure = [&](size_t begin, size_t end) {
      Int8Recipe recipe = uniform(method, Precision::kFloat);
      std::fill(recipe.layers.begin() + begin, recipe.layers.begin() + end, Precision::kInt8);
      if (end - begin < count_) probes_.insert(recipe);
      const bool rough = is_short() && end - begin < count_;
      // Disagreement grows about as the noise's deviation does, and it is variances that add up.
      const double found = rough ? judges_.rough_disagreement(recipe) : loss(recipe);
      const double excess = std::max(found - floor, 1e-6);
      return Stretch{begin, end, excess * excess};
    };
    std::vector<Stretch> stretches = {measure(0, count_)};
    for (size_t split = 0; split < most_splits; ++split) {
      // A ranking is of no use without the time to choose by it.
      if (!has_time_for(2 + std::min(2 * split, trials_to_spare))) {
        hurried_ = true;
        break;
      }
      Stretch& worst = *std::ranges::max_element(
          stretches, {}, [](const Stretch& s) { return s.end - s.begin > 1 ? s.harm : -1; });
      const size_t middle = std::midpoint(worst.begin, worst.end);
      const Stretch second = measure(middle, worst.end);
      worst = measure(worst.begin, middle);
      stretches.push_back(second);
    }
    harms_.resize(count_);
    for (const Stretch& s : stretches)
      std::fill(harms_.begin() + s.begin, harms_.begin() + s.end, s.harm / (s.end - s.begin));
    // A stretch stays together, for each border between float and int8 costs time and accuracy.
    std::ranges::sort(stretches, {}, [&](const Stretch& s) {
      const double cost = std::accumulate(costs_.begin() + s.begin, costs_.begin() + s.end, 0.0);
      return std::pair(-s.harm / cost, s.begin);
    });
    for (const Stretch& s : stretches)
      for (size_t layer = s.begin; layer < s.end; ++layer) ranking_.push_back(layer);
  }

  Int8Recipe shortest_prefix(size_t method) {
    const auto prefix = [&](size_t length) {
      Int8Recipe recipe = uniform(method, Precision::kInt8);
      for (size_t i = 0; i < length; ++i) recipe.layers[ranking_[i]] = spared_[ranking_[i]];
      return recipe;
    };
    // Few layers usually do, so the bound grows from below before it is bisected.
    size_t low = 0;
    size_t high = 0;
    while (high < count_ - 1 && !fits(prefix(high))) {
      low = high + 1;
      high = std::min(count_ - 1, 3 * high + 2);
    }
    while (low < high) {
      const size_t middle = std::midpoint(low, high);
      if (fits(prefix(middle))) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return prefix(high);
  }

  // Some harm needs two layers in int8 at once, and vanishes when they are tried apart. It shows
  // as a cliff at the end of a long prefix, and the layer there belongs at the front.
  Int8Recipe with_culprits_first(size_t method, double cliff) {
    Int8Recipe best = shortest_prefix(method);
    for (size_t moved = 0; moved < kMaxCulprits; ++moved) {
      const size_t length = float_count(best);
      if (length <= kMaxReturnTrials) break;
      Int8Recipe without = best;
      without.layers[ranking_[length - 1]] = Precision::kInt8;
      if (loss(without) - loss(best) < cliff) break;
      std::rotate(ranking_.begin(), ranking_.begin() + length - 1, ranking_.begin() + length);
      best = shortest_prefix(method);
    }
    return best;
  }

  // Layers were ranked in stretches, so some are in float for a neighbour's sake.
  Int8Recipe without_needless(Int8Recipe recipe) {
    size_t trials = 0;
    for (size_t i = count_; i-- > 0 && trials < kMaxReturnTrials && fits(recipe);) {
      if (recipe.layers[ranking_[i]] == Precision::kInt8) continue;
      Int8Recipe leaner = recipe;
      leaner.layers[ranking_[i]] = Precision::kInt8;
      if (fits(leaner)) recipe = leaner;
      ++trials;
    }
    return recipe;
  }

  // A layer with a large output and few weights spends its time on requantizing, not multiplying.
  Int8Recipe fast_enough(const Int8Recipe& accurate) {
    const auto tier_of = [&](size_t layer) {
      return std::bit_width(static_cast<uint64_t>(choices_.layers[layer].positions));
    };
    std::set<size_t, std::greater<>> tiers;
    for (size_t layer = 0; layer < count_; ++layer) {
      if (accurate.layers[layer] == Precision::kInt8 && tier_of(layer) > 0)
        tiers.insert(tier_of(layer));
    }
    if (tiers.size() < 2) return accurate;
    if (!has_time_for(2)) throw OutOfTime();

    Int8Recipe best = accurate;
    double fastest = judges_.slowdown(best);
    Int8Recipe recipe = accurate;
    for (const size_t tier : tiers) {
      for (size_t layer = 0; layer < count_; ++layer) {
        if (recipe.layers[layer] == Precision::kInt8 && std::cmp_equal(tier_of(layer), tier))
          recipe.layers[layer] = Precision::kInt8Weights;
      }
      if (fastest <= kFastEnough || !has_int8(recipe)) break;
      if (loss(recipe) > std::max(limit_, loss(accurate))) continue;
      if (const double slowdown = judges_.slowdown(recipe); slowdown < fastest) {
        fastest = slowdown;
        best = recipe;
      } else if (fastest < 1) {
        break;
      }
    }
    return best;
  }

  // Each fallback takes away half of the harm that the one before it had left. The last also
  // gives the layers that compute in float their exact weights.
  [[nodiscard]] std::vector<Int8Recipe> with_fallbacks(Int8Recipe recipe) const {
    std::vector<Int8Recipe> recipes = {recipe};
    while (recipes.size() <= kMaxFallbacks && !ranking_.empty()) {
      double left = 0;
      for (size_t layer = 0; layer < count_; ++layer)
        left += recipe.layers[layer] == Precision::kInt8 ? harms_[layer] : 0;
      double removed = 0;
      for (const size_t layer : ranking_) {
        if (recipe.layers[layer] != Precision::kInt8 || removed >= left / 2) continue;
        Int8Recipe safer = recipe;
        safer.layers[layer] = spared_[layer];
        if (!has_int8(safer)) continue;
        recipe = safer;
        removed += harms_[layer];
      }
      if (recipes.size() == kMaxFallbacks)
        std::ranges::replace(recipe.layers, Precision::kInt8Weights, Precision::kFloat);
      if (recipe == recipes.back()) break;
      recipes.push_back(recipe);
    }
    return recipes;
  }

  const Choices& choices_;
  const Judges& judges_;
  size_t count_;  // Of the layers that are searched. Any after them stay in float.
  // Of leaving a layer in float: 1, and 1 for each average layer's size.
  std::vector<double> costs_;
  std::vector<Precision> spared_;  // What each layer becomes if it leaves int8.
  double limit_ = 0;
  bool hurried_ = false;
  std::set<Int8Recipe> probes_;  // Tried only to rank the layers.
  std::map<Int8Recipe, double> losses_;
  std::vector<double> harms_;
  std::vector<size_t> ranking_;  // The layers, most worth leaving in float first.
};

}  // namespace

SearchResult search_recipes(const Choices& choices, const Judges& judges, double allowance) {
  return RecipeSearch(choices, judges).run(allowance);
}

}  // namespace boresight::detail

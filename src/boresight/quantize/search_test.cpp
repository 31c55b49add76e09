#include "boresight/quantize/search.h"

#include <cmath>
#include <map>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A network whose layers' harms add up.
struct FakeNetwork {
  explicit FakeNetwork(size_t count, const std::map<size_t, double>& harmful = {})
      : harms(count, 1e-5) {
    choices.layers.assign(count, {"layer", 100});
    for (const auto& [layer, harm] : harmful) harms[layer] = harm;
  }

  SearchResult search(double allowance) {
    const auto judge = [&](const Int8Recipe& recipe) {
      EXPECT_EQ(++asked[recipe], 1);
      double sum = 0;
      for (size_t i = 0; i < harms.size(); ++i)
        sum += recipe.layers[i] == Precision::kInt8 ? harms[i] : 0;
      if (joint_harm) sum += joint_harm(recipe);
      return std::min(ceiling, floor + sum * factors[recipe.method]);
    };
    choices.methods.resize(factors.size());
    Judges judges{judge, slowdown};
    if (large)
      judges.rough_disagreement = [&](Int8Recipe recipe) {
        recipe.layers.push_back(Precision::kFloat);  // So that `asked` counts it apart.
        return judge(recipe);
      };
    judges.trials_left = [&] { return most_trials - static_cast<double>(asked.size()); };
    judges.will_be_scored = scored;
    return search_recipes(choices, judges, allowance);
  }

  Choices choices;
  std::vector<double> harms;
  std::vector<double> factors = {1};  // Of each method.
  bool large = false;
  bool scored = false;
  double most_trials = HUGE_VAL;
  double floor = 0;
  double ceiling = 1;
  std::function<double(const Int8Recipe&)> slowdown;
  std::function<double(const Int8Recipe&)> joint_harm;
  std::map<Int8Recipe, int> asked;
};

std::vector<size_t> layers_in(Precision precision, const Candidate& candidate) {
  std::vector<size_t> layers;
  for (size_t i = 0; i < candidate.recipe.layers.size(); ++i)
    if (candidate.recipe.layers[i] == precision) layers.push_back(i);
  return layers;
}

std::vector<size_t> floats_of(const SearchResult& result) {
  return layers_in(Precision::kFloat, result.candidates[0]);
}

TEST(Search, LeavesNothingInFloatIfAllInt8Agrees) {
  EXPECT_THAT(floats_of(FakeNetwork(100).search(0.04)), IsEmpty());
}

TEST(Search, FindsExactlyTheHarmfulLayersInFewTrials) {
  FakeNetwork network(200, {{1, 0.5}, {137, 0.2}});
  EXPECT_THAT(floats_of(network.search(0.04)), ElementsAre(1, 137));
  EXPECT_LE(network.asked.size(), 50);
}

TEST(Search, FindsHarmThatNeedsTwoLayersInInt8AtOnce) {
  FakeNetwork network(128, {{3, 0.5}});
  network.joint_harm = [](const Int8Recipe& r) {
    return r.layers[60] == Precision::kInt8 && r.layers[100] == Precision::kInt8 ? 0.3 : 0;
  };
  EXPECT_THAT(floats_of(network.search(0.04)), ElementsAre(3, testing::AnyOf(60, 100)));
}

TEST(Search, PrefersTheSmallerOfTwoEquallyHarmfulLayers) {
  FakeNetwork network(8, {{2, 0.03}, {6, 0.03}});
  network.choices.layers[2].weights = 100'000;
  EXPECT_THAT(floats_of(network.search(0.04)), ElementsAre(6));
}

TEST(Search, PicksTheMethodEvenWhenARuinousLayerHidesTheDifference) {
  FakeNetwork network(32, {{0, 100}, {9, 0.05}});
  network.factors = {1, 0.5, 2};
  const SearchResult result = network.search(0.04);
  EXPECT_EQ(result.candidates[0].recipe.method, 1);
  EXPECT_THAT(floats_of(result), ElementsAre(0));
}

TEST(Search, DoesNotBlameLayersForWhatTheyCannotMend) {
  FakeNetwork network(16, {{5, 0.2}});
  network.floor = 0.3;
  const SearchResult result = network.search(0.04);
  EXPECT_EQ(result.floor, 0.3);
  EXPECT_THAT(floats_of(result), ElementsAre(5));
}

TEST(Search, KeepsTheLeastHarmfulLayerInInt8WhenNothingAgrees) {
  const SearchResult result = FakeNetwork(3, {{0, 0.3}, {1, 0.1}, {2, 0.2}}).search(0.04);
  EXPECT_THAT(floats_of(result), ElementsAre(0, 2));
  EXPECT_EQ(result.candidates.size(), 1);
  EXPECT_THAT(floats_of(FakeNetwork(1, {{0, 0.5}}).search(0.04)), IsEmpty());
}

TEST(Search, MovesTheLargestOutputsToFloatWhileThatIsFaster) {
  FakeNetwork network(6, {{3, 0.5}});
  for (size_t i = 0; i < 6; ++i) network.choices.layers[i].positions = 4096 >> (2 * (i / 2));
  network.slowdown = [](const Int8Recipe& r) {
    return r.layers[0] == Precision::kInt8 ? 1.2 : r.layers[2] == Precision::kInt8 ? 0.8 : 0.9;
  };
  const SearchResult result = network.search(0.04);
  EXPECT_THAT(layers_in(Precision::kInt8Weights, result.candidates[0]), ElementsAre(0, 1));
  EXPECT_THAT(floats_of(result), ElementsAre(3));
}

TEST(Search, StaysInInt8IfThatIsFastestOrFastEnough) {
  for (const double all_int8 : {0.5, 1.1}) {
    FakeNetwork network(2);
    network.choices.layers[0].positions = 400;
    network.choices.layers[1].positions = 100;
    network.slowdown = [&](const Int8Recipe& r) {
      return r.layers[0] == Precision::kInt8 ? all_int8 : 2.2 * all_int8 - 1;
    };
    EXPECT_THAT(layers_in(Precision::kInt8, network.search(0.04).candidates[0]), ElementsAre(0, 1));
  }
}

TEST(Search, AgreesOnRandomNetworksAndEachFallbackIsSafer) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    FakeNetwork network(random.between(1, 120));
    for (double& harm : network.harms) harm = random.uniform(0, random.chance(0.05) ? 0.3 : 0.001);
    network.factors = {random.uniform(0.5, 1), random.uniform(0.5, 1)};
    const std::vector<Candidate> candidates = network.search(0.04).candidates;

    ASSERT_LE(candidates.size(), 1 + kMaxFallbacks);
    if (layers_in(Precision::kInt8, candidates[0]).size() > 1) {
      EXPECT_LE(*candidates[0].disagreement, 0.04);
    }
    EXPECT_FALSE(layers_in(Precision::kInt8, candidates.back()).empty());
    for (size_t i = 1; i < candidates.size(); ++i) {
      EXPECT_LT(candidates[i].disagreement, candidates[i - 1].disagreement);
      EXPECT_THAT(layers_in(Precision::kFloat, candidates[i]),
                  testing::IsSupersetOf(layers_in(Precision::kFloat, candidates[i - 1])));
    }
    EXPECT_LE(network.asked.size(), 100);
  }
}

TEST(Search, StoresTheWeightsOfFloatLayersIn8BitsUnlessThatHarms) {
  for (const double harm : {0.001, 0.5}) {
    FakeNetwork network(8, {{2, 0.5}});
    network.choices.layers.assign(8, {"layer", 5000, 1});
    network.joint_harm = [&](const Int8Recipe& r) {
      return r.layers[2] == Precision::kInt8Weights ? harm : 0;
    };
    const Precision expected = harm < 0.1 ? Precision::kInt8Weights : Precision::kFloat;
    EXPECT_THAT(layers_in(expected, network.search(0.04).candidates[0]), ElementsAre(2));
  }
}

TEST(Search, TheShortSearchFindsAHarmfulLayerInFewerTrials) {
  FakeNetwork thorough(200, {{137, 0.2}});
  thorough.choices.layers.back().weights = 50;
  FakeNetwork network = thorough;
  network.large = true;
  EXPECT_THAT(floats_of(thorough.search(0.04)), ElementsAre(137));
  EXPECT_THAT(floats_of(network.search(0.04)), ElementsAre(137, 198, 199));
  EXPECT_LT(network.asked.size(), 0.7 * thorough.asked.size());
}

TEST(Search, ALargeModelsSmallLastLayersKeepTheirExactWeights) {
  FakeNetwork network(50, {{3, 0.2}});
  network.choices.layers.assign(50, {"layer", 1'000'000, 1});
  network.large = true;
  FakeNetwork with_large_end = network;
  EXPECT_THAT(floats_of(with_large_end.search(0.04)), IsEmpty());
  for (const size_t layer : {40, 47, 48, 49}) network.choices.layers[layer].weights = 200'000;
  const SearchResult result = network.search(0.04);
  EXPECT_THAT(floats_of(result), ElementsAre(48, 49));
  EXPECT_THAT(layers_in(Precision::kInt8Weights, result.candidates[0]), ElementsAre(3));
}

TEST(Search, ALargeModelThatAnyNoiseUnsettlesStartsLeanOnlyIfLabelsWillCheckIt) {
  const auto search = [](bool scored, double rounding) {
    FakeNetwork network(100);
    network.choices.layers.assign(100, {"layer", 100'000, 1});
    network.choices.layers.back().weights *= 2;
    network.harms.assign(100, 0.0012);
    network.joint_harm = [&](const Int8Recipe& recipe) {
      return rounding * std::ranges::count(recipe.layers, Precision::kInt8Weights) / 100;
    };
    network.large = true;
    network.scored = scored;
    return network.search(0.04).candidates;
  };
  const std::vector<Candidate> lean = search(true, 0.045);
  EXPECT_EQ(layers_in(Precision::kInt8, lean[0]).size(), 100);
  EXPECT_THAT(layers_in(Precision::kFloat, lean[1]), IsEmpty());
  EXPECT_GT(layers_in(Precision::kFloat, lean.back()).size(), 50);
  EXPECT_GT(layers_in(Precision::kFloat, search(false, 0.045)[0]).size(), 50);
  EXPECT_GT(layers_in(Precision::kFloat, search(true, 0.1)[0]).size(), 50);
}

TEST(Search, KeepsToAnyNumberOfTrialsAndGivesTheBestSoFar) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    FakeNetwork network(random.between(2, 120));
    for (double& harm : network.harms) harm = random.uniform(0, random.chance(0.05) ? 0.3 : 0.001);
    network.large = random.chance(0.5);
    FakeNetwork unhurried = network;
    network.most_trials = random.between(2, 40);
    const SearchResult result = network.search(0.04);
    const SearchResult full = unhurried.search(0.04);

    EXPECT_LE(network.asked.size(), network.most_trials);
    EXPECT_FALSE(full.hurried);
    EXPECT_FALSE(layers_in(Precision::kInt8, result.candidates[0]).empty());
    if (!result.hurried) {
      EXPECT_EQ(result.candidates[0].recipe, full.candidates[0].recipe);
    }
  }
}

}  // namespace
}  // namespace boresight::detail

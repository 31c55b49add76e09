#include "boresight/loader/sampler.h"

#include <map>
#include <numeric>
#include <set>

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

std::vector<size_t> indices_of(const Sampler& sampler, uint64_t epoch = 0) {
  std::vector<size_t> indices;
  for (const Draw& draw : sampler.draws(epoch)) indices.push_back(draw.index);
  return indices;
}

TEST(Sampler, RanksAreDealtTheSingleProcessOrder) {
  const std::vector<Draw> whole = Sampler::training(11, {.seed = 5}).draws(2);
  for (const bool drop_last : {false, true}) {
    for (int rank = 0; rank < 3; ++rank) {
      const auto draws =
          Sampler::training(11, {.seed = 5, .shard = {rank, 3}, .drop_last = drop_last}).draws(2);
      ASSERT_EQ(draws.size(), drop_last ? 3 : 4);
      for (size_t i = 0; i < draws.size(); ++i) {
        const size_t position = rank + 3 * i;
        EXPECT_EQ(draws[i].index, whole[position % 11].index);
        EXPECT_EQ(draws[i].seed == whole[position % 11].seed, position < 11);
      }
    }
  }
}

TEST(Sampler, AStartGivesTheRestOfTheEpoch) {
  const Sampler sampler = Sampler::training(9, {.seed = 1, .shard = {1, 2}});
  const std::vector<Draw> whole = sampler.draws(4);
  for (size_t start = 0; start <= whole.size(); ++start) {
    EXPECT_EQ(sampler.draws(4, start), std::vector(whole.begin() + start, whole.end()));
  }
  EXPECT_THAT(error_of([&] { (void)sampler.draws(4, 6); }), HasSubstr("sample 6 of an epoch of 5"));
}

TEST(Sampler, EvaluationGivesEverySampleOnceWhateverTheRanks) {
  for (const size_t count : {0, 1, 5, 21}) {
    for (const int world_size : {1, 2, 3, 8}) {
      std::vector<size_t> seen;
      for (int rank = 0; rank < world_size; ++rank) {
        const auto part = indices_of(Sampler::evaluation(count, {rank, world_size}), rank);
        EXPECT_LE(part.size(), count / world_size + 1);
        seen.insert(seen.end(), part.begin(), part.end());
      }
      std::vector<size_t> all(count);
      std::iota(all.begin(), all.end(), 0);
      EXPECT_EQ(seen, all);
    }
  }
}

TEST(Sampler, UniformRepeatsOnlySmallClasses) {
  std::vector<int64_t> labels(40, -7);
  labels[3] = labels[9] = int64_t{1} << 60;
  labels[20] = 0;
  std::set<int64_t> lucky;
  for (uint64_t epoch = 0; epoch < 30; ++epoch) {
    std::map<int64_t, int> per_class;
    std::map<size_t, int> per_sample;
    for (const size_t index : indices_of(Sampler::uniform(labels, 16), epoch)) {
      ++per_class[labels[index]];
      ++per_sample[index];
    }
    for (const auto& [label, count] : per_class) {
      EXPECT_TRUE(count == 5 || count == 6);
      if (count == 6) lucky.insert(label);
    }
    for (const auto& [index, count] : per_sample) EXPECT_EQ(count == 1, labels[index] == -7);
  }
  EXPECT_EQ(lucky.size(), 3);
}

TEST(Sampler, BadOptionsAreErrors) {
  EXPECT_THAT(error_of([] { (void)Sampler::training(4, {.shard = {2, 2}}); }),
              HasSubstr("rank is 2"));
  EXPECT_THAT(error_of([] { (void)Sampler::evaluation(4, {0, 0}); }), HasSubstr("world_size is 0"));
  EXPECT_THAT(error_of([] { (void)Sampler::uniform({}, 3); }), HasSubstr("no labels"));
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/core/testing.h"
#include "boresight/eval/evaluator.h"

namespace boresight {
namespace {

TEST(LabelMaps, PixelsAreCountedFromArraysOfDifferentTypes) {
  const std::vector<uint8_t> truth = {0, 0, 1, 1, 255, 1};
  const std::vector<int64_t> found = {0, 1, 1, 1, 0, 1};
  auto evaluator = Evaluator::for_label_maps({{"protocol", "semantic"}, {"classes", 2}});
  evaluator.add_label_maps(7,
                           {.prediction = {found.data(), {2, 3}}, .truth = {truth.data(), {2, 3}}});
  const Scores scores = Evaluator::from_bytes(evaluator.to_bytes()).compute();
  EXPECT_THAT(scores.confusion.values, testing::ElementsAre(1, 1, 0, 3));
  EXPECT_EQ(scores["mIoU"], (0.5 + 0.75) / 2);
}

TEST(LabelMaps, EachLabelsDistancesAreInTheSpacingsUnit) {
  const std::vector<int> truth = {1, 0, 0, 0, 0, 2};
  const std::vector<int> found = {0, 1, 0, 2, 0, 0};
  auto evaluator = Evaluator::for_label_maps({{"protocol", "surface"}}, 2);
  evaluator.add_label_maps("case", {{found.data(), {1, 6}}, {truth.data(), {1, 6}}, {1, 3}});
  EXPECT_EQ(evaluator.compute()["HD95"], (3 + 6) / 2.0);
}

}  // namespace
}  // namespace boresight

#include <thread>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/eval/evaluation.h"
#include "boresight/formats/coco_writer.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

std::string all_bits(const Scores& scores) {
  std::string bits = scores.to_json();
  for (const Array* array : {&scores.precision, &scores.recall, &scores.scores})
    bits += bytes_of(array->values);
  return bits;
}

class GeneratedScenes : public testing::TestWithParam<const char*> {
 protected:
  TemporaryFolder folder;
  std::filesystem::path truth = folder.write("gt.json", coco_truth_json(scene_truth(40, {})));
  std::filesystem::path results =
      folder.write("dt.json", coco_results_json(scene_detections(40, {})));
  Settings settings = {{"iou_type", GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Evaluator, GeneratedScenes, testing::Values("bbox", "segm"));

TEST_P(GeneratedScenes, NeitherThreadsNorShardsChangeABit) {
  const Scores whole = evaluate(truth, results, settings, 1);
  EXPECT_GT(whole["AP"], 0.2);
  EXPECT_TRUE(all_bits(evaluate(truth, results, settings, 5)) == all_bits(whole));

  std::vector<std::string> states;
  for (const Shard shard : {Shard{2, 3}, Shard{0, 3}, Shard{1, 2}, Shard{1, 3}}) {
    Evaluation part(truth, settings, 2);
    part.add_file(results, shard);
    states.push_back(part.to_bytes());
  }
  Evaluator merged = Evaluator::from_bytes(states[0], 3);
  EXPECT_THAT(error_of([&] { return merged.compute(Missing::kError); }),
              HasSubstr("27 of the ground truth's 40 images are missing"));
  std::vector<std::jthread> threads;
  for (const std::string& state : states) threads.emplace_back([&] { merged.merge(state); });
  threads.clear();
  EXPECT_TRUE(all_bits(merged.compute(Missing::kError)) == all_bits(whole));
}

TEST_P(GeneratedScenes, DeferredCurvesAreTheSame) {
  defer_curves();
  Scores later = evaluate(truth, results, settings);
  defer_curves(false);
  EXPECT_TRUE(later.precision.values.empty());
  std::tie(later.precision, later.scores) = later.deferred_curves();
  EXPECT_TRUE(all_bits(later) == all_bits(evaluate(truth, results, settings)));
}

TEST_P(GeneratedScenes, ImagesAddedAgainAndAgainFromTwoThreadsCountOnce) {
  const auto add_all = [](Evaluator& evaluator, int rounds) {
    for (int i = 0; i < 20 * rounds; ++i) {
      const std::vector<double> box = {1.0 * (i % 20), 2, 60, 60};
      const std::vector<double> score = {0.5};
      const std::vector<int64_t> category = {1};
      evaluator.add(i % 20 + 1, {.boxes_xywh = box, .scores = score, .category_ids = category});
    }
  };
  Evaluator once(truth, settings, 1);
  add_all(once, 1);
  Evaluator often(truth, settings, 3);
  std::jthread other([&] { add_all(often, 10); });
  add_all(often, 10);
  other.join();
  EXPECT_TRUE(often.to_bytes() == once.to_bytes());
  EXPECT_FALSE(often.to_bytes() == Evaluator(truth, settings).to_bytes());
}

TEST_P(GeneratedScenes, DamagedStateIsRefused) {
  Evaluator evaluator(truth, settings);
  evaluator.add_file(results);
  const std::string state = evaluator.to_bytes();
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    std::string flipped = state;
    flipped[round < 16 ? round : random.below(state.size())] ^= 0x10;
    EXPECT_THROW(evaluator.merge(flipped), InvalidInput);
    EXPECT_THROW(evaluator.merge(state.substr(0, round < 24 ? round : random.below(state.size()))),
                 InvalidInput);
  }
  EXPECT_TRUE(evaluator.to_bytes() == state);
}

TEST(Evaluator, ScoresArraysAndForgetsThemOnReset) {
  const std::vector<Id> cats = {7, 7};
  GroundTruth truth({{7, "cat"}});
  truth.add({"a"}, {.boxes_xyxy = std::vector<double>{0, 0, 10, 10, 20, 20, 30, 30},
                    .category_ids = cats});
  Evaluator evaluator(truth, {{"max_dets", {1, 300}}});
  evaluator.add("a", {.boxes_xywh = std::vector<double>{50, 50, 5, 5, 20, 20, 10, 10},
                      .scores = std::vector{0.9, 0.8},
                      .category_ids = cats});
  const Scores scores = evaluator.compute();
  EXPECT_DOUBLE_EQ(*scores["AP"], 0.5 * 51 / 101);  // A precision of 1/2, up to a recall of 1/2.
  EXPECT_EQ(scores["AR1"], 0);
  EXPECT_EQ(scores["AR300"], 0.5);
  EXPECT_EQ(scores["APl"], std::nullopt);
  evaluator.reset();
  EXPECT_EQ(evaluator.compute()["AP"], 0);
}

TEST(Evaluator, MasksInEveryFormAreTheSameMask) {
  const std::vector<uint8_t> pixels = {0, 0, 0, 0, 0, 9, 9, 0, 0, 9, 9, 0};
  const std::vector<Mask> forms = {PixelMask{pixels.data(), 3, 4},
                                   RleMask{3, 4, {}, {4, 2, 1, 2, 3}}, RleMask{3, 4, "42102"},
                                   PolygonMask{{1, 1, 3, 1, 3, 3, 1, 3}}};
  const std::vector<Id> one = {1};
  for (const Mask& object : forms) {
    GroundTruth truth;
    truth.add({1, 4, 3}, {.category_ids = one, .masks = {&object, 1}});
    for (const Mask& found : forms) {
      Evaluator evaluator(truth, {{"iou_type", "segm"}, {"iou_thresholds", 1.0}});
      evaluator.add(1, {.scores = std::vector{1.0}, .category_ids = one, .masks = {&found, 1}});
      EXPECT_EQ(evaluator.compute()["AR100"], 1);
    }
  }
}

}  // namespace
}  // namespace boresight::detail

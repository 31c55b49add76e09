#include "boresight/analysis/matches.h"

#include "boresight/analysis/slices.h"
#include "boresight/core/testing.h"
#include "boresight/labels/table.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

constexpr size_t kSlicedScenes = 30;

TEST(Matches, AgreeWithRecallOnAnyNumberOfThreads) {
  const GroundTruth truth = scene_truth(kSlicedScenes, {}).into_truth();
  const Detections found = scene_detections(kSlicedScenes, {}).into_detections();
  const Settings settings = {
      {"iou_type", "segm"}, {"iou_thresholds", "0.75"}, {"class_agnostic", true}};
  const Matches one = matches(truth, found, settings, {.threads = 1});
  EXPECT_EQ(one.to_csv(), matches(truth, found, settings, {.threads = 3}).to_csv());
  const auto count = [&](Outcome outcome) {
    return static_cast<double>(std::ranges::count(one.rows, outcome, &Match::outcome));
  };
  EXPECT_GT(count(Outcome::kMissed), 0);
  EXPECT_EQ(count(Outcome::kHit) / (count(Outcome::kHit) + count(Outcome::kMissed)),
            one.scores["AR100"]);
  EXPECT_EQ(one.confusion.cells.at(0).count, count(Outcome::kHit));
}

TEST(Slices, EqualTheirImagesScoredAlone) {
  const GroundTruth truth = scene_truth(kSlicedScenes, {}).into_truth();
  const Detections found = scene_detections(kSlicedScenes, {}).into_detections();
  std::string rows = "image_id,part\n";
  for (const Id& id : Table::of(truth).image_ids.ids())
    rows += id.str() + ',' + std::to_string(id.integer() % 4) + '\n';
  const TemporaryFolder folder;
  const SliceBy by{"part", folder.write("parts.csv", rows)};
  const Settings unsorted = {{"recall_thresholds", {0.2, 0.99, 0.1}}};
  for (const Settings& settings : {Settings(), unsorted}) {
    Evaluator whole(truth, settings, 3);
    whole.add(found);
    const Slices plain = slices(whole, by);
    const Slices resampled = slices(whole, by, BootstrapOptions{.resamples = 40});
    ASSERT_EQ(plain.slices.size(), 4);
    for (size_t i = 0; i < plain.slices.size(); ++i) {
      const Selection own{.image_ids = plain.slices[i].images};
      Evaluator alone(truth.select(own), settings, 1);
      alone.add(found.select(own));
      const Scores expected = alone.compute();
      for (size_t m = 0; const Metric& metric : expected.metrics) {
        EXPECT_EQ(plain.slices[i].metrics.at(m).value, metric.value);
        EXPECT_EQ(resampled.slices[i].metrics.at(m++).value, metric.value);
      }
    }
  }
}

}  // namespace
}  // namespace boresight::detail

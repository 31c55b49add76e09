#include <cmath>

#include "boresight/analysis/bootstrap.h"
#include "boresight/analysis/report_parts.h"
#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/metrics/grid.h"
#include "boresight/scenes/scenes.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;
using testing::NanSensitiveDoubleNear;
using testing::Pointwise;

constexpr size_t kScenes = 40;

Evaluator scenes_scored(const Settings& settings, double noise = 1, int threads = 2) {
  Evaluator evaluator(scene_truth(kScenes, {}).into_truth(), settings, threads);
  Table found = scene_detections(kScenes, {}, noise);
  for (double& score : found.score) score = std::round(score * 4);  // Ties everywhere.
  evaluator.add(std::move(found).into_detections());
  return evaluator;
}

TEST(Reweighter, EqualsRepeatingTheImages) {
  const std::vector<Settings> all = {{},
                                     {{"class_agnostic", true}},
                                     {{"max_dets", {1, 2}}},
                                     {{"iou_thresholds", linspace(0.2, 0.98, 40)}},
                                     {{"recall_thresholds", {0.2, 0.2, 0.7}}},
                                     {{"category_ids", "1,3,9"}}};
  Random random(0);
  for (const Settings& settings : all) {
    const Sample sample(scenes_scored(settings), Missing::kEmpty);
    ASSERT_FALSE(sample.recipe().terms.empty());
    for (const size_t draws : {size_t{0}, size_t{2}, kScenes, 3 * kScenes}) {
      std::vector<uint32_t> weights(kScenes);
      for (size_t i = 0; i < draws; ++i) ++weights[random.below(kScenes)];
      const Resampled fast = sample.weighted(weights);
      const Resampled slow = sample.repeated(weights);
      EXPECT_THAT(fast.metrics, Pointwise(NanSensitiveDoubleNear(1e-12), slow.metrics));
      EXPECT_THAT(fast.classes, Pointwise(NanSensitiveDoubleNear(1e-12), slow.classes));
    }
  }
}

TEST(CurveArea, TakesTheEnvelopeWholeOrAtRecallPoints) {
  const std::vector<CurveStep> steps = {{1, 2}, {2, 3}, {3, 6}};  // Of four objects.
  EXPECT_DOUBLE_EQ(CurveArea({})(steps, 4), (2.0 / 3 + 2.0 / 3 + 0.5) / 4);
  const std::vector points = {0.0, 0.75, 1.0};
  EXPECT_DOUBLE_EQ(CurveArea(points)(steps, 4), (2.0 / 3 + 0.5 + 0) / 3);
}

TEST(BestF1, NeverCutsBetweenEqualScores) {
  const std::vector<Claim> ranked = {{0.9, 1, 0}, {0.5, 1, 0}, {0.5, 0, 3}};
  EXPECT_EQ(best_f1(ranked, 2).threshold, 0.9);
}

TEST(PercentileInterval, SkipsUndefinedResamplesAndCanAllowForBias) {
  const std::vector<double> values = {NAN, 50, 40, 30, 20, 10};
  const Interval plain = percentile_interval(values, 25, 0.5, false).value();
  EXPECT_EQ(std::pair(plain.low, plain.high), std::pair(20.0, 40.0));
  const Interval moved = percentile_interval(values, 25, 0.5, true).value();
  EXPECT_EQ(std::pair(moved.low, moved.high), std::pair(10.0, 35.0));
  EXPECT_FALSE(percentile_interval({NAN}, 25, 0.5, false));
}

TEST(Compare, IsTheSameOnAnyNumberOfThreads) {
  const auto on = [](int threads) {
    return compare(scenes_scored({}, 2, threads), scenes_scored({}, 1, threads), {.resamples = 40});
  };
  EXPECT_EQ(on(1).to_json(), on(3).to_json());
  EXPECT_THAT(on(2).table(), HasSubstr("B is better than A"));
}

TEST(Report, ExplainsTheProtocolsOwnAp50AndDrawsMasks) {
  const SceneOptions options{.width = 64, .height = 48};
  const TemporaryFolder folder;
  Table truth = scene_truth(kScenes, options);
  for (size_t i = 1; i < truth.images.size(); ++i)
    (void)folder.write(truth.images[i].file_name, encode_png(Image({64, 48})));
  const GroundTruth objects = std::move(truth).into_truth();
  const auto on = [&](int threads, bool link_images) {
    const ReportOptions chosen{.images = folder.path(),
                               .threads = threads,
                               .crops = 20,
                               .link_images = link_images,
                               .against = scene_detections(kScenes, options, 2).into_detections(),
                               .bootstrap = {.resamples = 40}};
    return with_report_parts(objects, scene_detections(kScenes, options).into_detections(),
                             {{"iou_type", "segm"}}, chosen, [&](const ReportParts& parts) {
                               EXPECT_NEAR(parts.findings.losses->base.value(),
                                           parts.findings.scores["AP50"].value(), 1e-12);
                               return report_of(parts, chosen);
                             });
  };
  const Report made = on(3, false);
  EXPECT_THAT(made.html, HasSubstr("\"mask\": \"M"));
  EXPECT_THAT(made.scores.warnings.back(), HasSubstr("1 picture cannot be shown"));
  EXPECT_TRUE(made.html == on(1, false).html);
  EXPECT_THAT(on(3, true).html, HasSubstr("\"link\": \"file://"));
}

}  // namespace
}  // namespace boresight::detail

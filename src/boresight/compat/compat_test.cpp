// Parity with pycocotools is tested from Python, in tests/compat.
#include <cmath>

#include "boresight/compat/cells.h"
#include "boresight/compat/comparison.h"
#include "boresight/compat/mmdet.h"
#include "boresight/compat/runs.h"
#include "boresight/core/testing.h"
#include "boresight/labels/table.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kTwoBoxes[] = {1, 2, 4, 6, 0.5, 0, 0, 2, 2, 0.25};

TEST(Mmdet, ClassIndicesBecomeIdsAndPlusOneWidens) {
  Detections found;
  mmdet::add(found, 9, {{}, {kTwoBoxes}}, {.category_ids = {11, 13}, .plus_one = true});
  const Table& table = Table::of(found);
  ASSERT_EQ(table.size(), 2);
  EXPECT_EQ(table.category_ids[table.category[0]], Id(13));
  EXPECT_EQ(table.xywh(0).area(), 4 * 5);
  EXPECT_THAT(table.score, ElementsAre(0.5, 0.25));
}

TEST(Mmdet, ACascadeGivesItsLastStageUnlessAnotherIsChosen) {
  const std::vector<mmdet::Stage> stages = {{{std::span(kTwoBoxes).first(5)}}, {{kTwoBoxes}}};
  Detections found;
  mmdet::add_cascade(found, 1, stages, {.category_ids = {1}});
  EXPECT_EQ(found.size(), 2);
  mmdet::add_cascade(found, 2, stages, {.category_ids = {1}, .stage = 0});
  EXPECT_EQ(found.size(), 3);
  EXPECT_THAT(error_of([&] { mmdet::add_cascade(found, 3, stages, {.stage = -3}); }),
              HasSubstr("image 3: there is no stage -3 among 2 stages"));
}

TEST(Mmdet, ProposalsAreClasslessAndARefusalChangesNothing) {
  Detections found;
  mmdet::add_proposals(found, 1, kTwoBoxes);
  EXPECT_EQ(Table::of(found).category_ids[0], kClassless);
  const std::vector<Mask> one_mask = {PolygonMask{{0, 0, 2, 0, 2, 2}}};
  EXPECT_THAT(error_of([&] { mmdet::add(found, 2, {{kTwoBoxes, one_mask}}, {{1}}); }),
              HasSubstr("class 0 has 2 boxes and 1 mask"));
  EXPECT_THAT(error_of([&] { mmdet::add_proposals(found, 2, std::span(kTwoBoxes).first(4)); }),
              HasSubstr("give 5 for each"));
  EXPECT_EQ(found.size(), 2);
}

TEST(Cells, AnObjectWithIdZeroIsUsedUpButNeverCounts) {
  const CellMatches matches = match_cell(
      {{{0, false, false, 0}}, {{1, false}, {2, false}}, {NAN, 0.9}, 1}, std::vector{0.5});
  EXPECT_THAT(matches.object_of, ElementsAre(0, 0));
  EXPECT_THAT(matches.detection_of, ElementsAre(1));
  EXPECT_THAT(order_by_score(std::vector<double>{NAN, 1, 2, 1}), ElementsAre(2, 1, 3, 0));
}

TEST(Runs, BytesRoundTripAndIntersect) {
  const std::vector<uint8_t> pixels = {1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1};
  bool mixed = false;
  std::vector masks(2, RunMask::blank(3, 4));
  masks[0].set_text(encode_rle_text(counts_of_bytes(pixels, mixed)));
  std::vector<uint8_t> painted(12);
  paint_runs(masks[0], painted);
  EXPECT_EQ(painted, pixels);
  masks[1].edges = {8, 12};
  EXPECT_THAT(merge_runs(masks, true).edges, ElementsAre(8, 9, 11, 12));
}

TEST(CocoFile, IsScoredAfterItsFileIsOverwritten) {
  const TemporaryFolder folder;
  const CocoFile truth(
      Input(folder.write("a.json", R"({"annotations": [{"id": 1, "image_id": 2, "category_id": 3,
        "area": 16, "segmentation": [[0, 0, 0, 4, 4, 4, 4, 0]]}], "categories": [{"id": 3}],
        "images": [{"id": 5}, {"id": 2, "width": 9, "height": 9}]})")),
      Side::kTruth, 2);
  const CocoFile found(
      Input(folder.write(
          "a.json", R"([{"image_id": 2, "category_id": 3, "score": 1, "bbox": [0, 0, 4, 3]}])")),
      Side::kDetections, 2);
  EXPECT_THAT(truth.image_ids(), ElementsAre(5, 2));
  EXPECT_EQ(truth.member("categories"), R"([{"id": 3}])");
  const CocoComparison comparison(*truth.rows(IouType::kMask, 2), *found.rows(IouType::kMask, 2),
                                  {IouType::kMask, {2, 5}, {3}, true, {.thresholds = {0.75, 0.8}}});
  const Array recall = comparison.curves({0.5}).recall;
  EXPECT_EQ(recall.values[0], 1);
  EXPECT_EQ(recall.values[recall.values.size() / 2], 0);
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/geometry/boxes.h"

#include <cmath>
#include <set>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/geometry/box_index.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Detection box_at(float x1, float y1, float x2, float y2, float score, int label = 0) {
  return {{x1, y1, x2, y2}, score, label};
}

TEST(Nms, ASuppressedBoxSuppressesNothing) {
  const std::vector boxes = {box_at(3, 0, 13, 10, 0.8F), box_at(0, 0, 10, 10, 0.9F),
                             box_at(6, 0, 16, 10, 0.7F), box_at(0, 0, 10, 10, 0.6F, 1)};
  EXPECT_THAT(nms(boxes), ElementsAre(boxes[1], boxes[2], boxes[3]));
  EXPECT_THAT(nms(boxes, {.per_class = false}), ElementsAre(boxes[1], boxes[2]));
  EXPECT_THAT(nms(boxes, {.max_detections = 1}), ElementsAre(boxes[1]));
  EXPECT_THAT(error_of([&] { (void)nms(boxes, {.iou = NAN}); }), HasSubstr("iou"));
}

TEST(Nms, AnOverlapOfExactlyTheThresholdStaysAndTiesKeepTheirOrder) {
  const std::vector boxes = {box_at(0, 0, 10, 5, 0.5F), box_at(0, 0, 10, 10, 0.5F)};
  EXPECT_EQ(nms(boxes, {.iou = 0.5}), boxes);
  EXPECT_THAT(nms(boxes, {.iou = 0.49}), ElementsAre(boxes[0]));
}

TEST(BoxIndex, FindsWhatAScanFinds) {
  Random random(1);
  std::vector<Detection> boxes;
  for (int i = 0; i < 500; ++i) {
    const auto x = static_cast<float>(random.below(60));
    const auto y = static_cast<float>(random.below(60));
    const auto side = static_cast<float>(random.below(i % 50 == 0 ? 100 : 6));
    boxes.push_back(box_at(x, y, x + side, y + side, 1, i % 3 == 0 ? INT32_MAX : i % 2));
  }
  for (const bool by_label : {false, true}) {
    const BoxIndex index(boxes, by_label);
    for (const Detection& a : boxes) {
      std::multiset<uint32_t> found;
      std::multiset<uint32_t> expected;
      index.search(a, 1, [&](uint32_t i) { found.insert(i); });
      for (uint32_t i = 0; i < boxes.size(); ++i) {
        const auto near = [&](size_t k) {
          return a.xyxy[k] <= boxes[i].xyxy[k + 2] + 1 && boxes[i].xyxy[k] <= a.xyxy[k + 2] + 1;
        };
        if ((!by_label || a.label == boxes[i].label) && near(0) && near(1)) expected.insert(i);
      }
      ASSERT_EQ(found, expected);
    }
  }
}

TEST(MergeTiles, PiecesJoinAndAnUncutBoxWins) {
  std::vector<Tile> tiles = {{{0, 0, 100, 100}, {box_at(10, 10, 100, 40, 0.6F)}},
                             {{90, 0, 100, 100}, {box_at(90, 10, 170, 42, 0.9F)}}};
  EXPECT_THAT(merge_tiles(tiles), ElementsAre(box_at(10, 10, 170, 42, 0.9F)));
  tiles.push_back({{0, 0, 190, 100}, {box_at(12, 11, 168, 40, 0.5F)}});
  EXPECT_THAT(merge_tiles(tiles), ElementsAre(box_at(12, 11, 168, 40, 0.9F)));
}

TEST(MergeTiles, AFaintGuessIsTakenButStretchesNothing) {
  const std::vector<Tile> tiles = {{{0, 0, 100, 100}, {box_at(10, 10, 100, 40, 0.05F)}},
                                   {{90, 0, 100, 100}, {box_at(90, 10, 170, 40, 0.9F)}}};
  EXPECT_EQ(merge_tiles(tiles), tiles[1].detections);
}

TEST(MergeTiles, BoxesOfOneTileStayApart) {
  const std::vector<Tile> tiles = {
      {{0, 0, 100, 100}, {box_at(10, 10, 50, 50, 0.9F), box_at(10, 10, 50, 49, 0.8F)}},
      {{90, 0, 100, 100}, {}}};
  EXPECT_EQ(merge_tiles(tiles), tiles[0].detections);
}

TEST(Voting, AveragesByScoreAndForFacesDropsALoneVoteUnlessItIsLast) {
  const std::vector boxes = {box_at(0, 0, 10, 10, 0.75F), box_at(50, 0, 60, 10, 0.5F),
                             box_at(0, 0, 14, 10, 0.25F), box_at(90, 0, 99, 10, 0.125F)};
  const Detection mean = box_at(0, 0, 11, 10, 0.75F);
  EXPECT_THAT(vote_boxes(boxes), ElementsAre(mean, boxes[1], boxes[3]));
  EXPECT_THAT(vote_boxes(boxes, {.wider_face = true}), ElementsAre(mean, boxes[3]));
}

}  // namespace
}  // namespace boresight::detail

#include <cmath>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/segmentation/nearest.h"
#include "boresight/segmentation/segment_matching.h"
#include "boresight/segmentation/surface_areas.h"
#include "boresight/segmentation/surface_distances.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;

LabelMap map_from(const std::vector<int>& labels, std::vector<size_t> shape) {
  return label_map_of({labels.data(), std::move(shape)}, "map");
}

LabelEdges ones_in(const LabelMap& map) { return edges_by_label(map, std::array{1}, 1)[0]; }

TEST(Overlaps, CountsEachPairOfLabels) {
  EXPECT_THAT(
      count_overlaps(map_from({0, 0, 1, 1, 1, -1}, {2, 3}), map_from({0, 1, 1, 1, 0, 0}, {2, 3})),
      ElementsAre(Overlap{-1, 0, 1}, Overlap{0, 0, 1}, Overlap{0, 1, 1}, Overlap{1, 0, 1},
                  Overlap{1, 1, 2}));
}

TEST(Overlaps, ThousandsOfPairsAreAllKept) {
  std::vector<int> labels(6000);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<int>(i % 3000);
  const LabelMap map = map_from(labels, {60, 100});
  const std::vector<Overlap> cells = count_overlaps(map, map);
  ASSERT_EQ(cells.size(), 3000);
  for (int label = 0; label < 3000; ++label) ASSERT_EQ(cells[label], (Overlap{label, label, 2}));
}

TEST(Surfaces, OnlyTheCentreOfAFullCubeIsNotSurface) {
  const LabelMap cube = map_from(std::vector(27, 1), {3, 3, 3});
  int voxels = 0;
  for (const SurfaceRun& run : surface_of(ones_in(cube), cube.shape, SurfaceKind::kVoxels)) {
    voxels += run.last - run.first + 1;
    EXPECT_FALSE(run.z == 1 && run.y == 1 && run.first <= 1 && run.last >= 1);
  }
  EXPECT_EQ(voxels, 26);
}

TEST(Surfaces, AFlatBlockHasTheAreaOfItsFace) {
  const std::vector<double> areas = block_areas(std::array{2.0, 3.0, 5.0});
  EXPECT_EQ(areas[0b00001111], 15);
  EXPECT_EQ(areas[0b00110011], 10);
  EXPECT_EQ(areas[0b01010101], 6);
  EXPECT_DOUBLE_EQ(areas[1], std::hypot(15, 10, 6) / 8);
}

TEST(Surfaces, TheTreeFindsWhatASearchOfEveryElementFinds) {
  Random random(1);
  const std::array spacing = {2.5, 0.7, 0.9};
  for (const double density : {0.002, 0.05, 0.7}) {
    std::array<std::vector<SurfaceRun>, 2> sides;
    for (std::vector<SurfaceRun>& side : sides) {
      std::vector<int> labels(size_t{9} * 11 * 13);
      for (int& label : labels) label = random.chance(density) ? 1 : 0;
      labels[random.below(labels.size())] = 1;
      const LabelMap map = map_from(labels, {9, 11, 13});
      side = surface_of(ones_in(map), map.shape, SurfaceKind::kBlocks);
    }
    std::vector<double> expected;
    for (const SurfaceRun& from : sides[0]) {
      for (int x = from.first; x <= from.last; ++x) {
        double& best = expected.emplace_back(HUGE_VAL);
        for (const SurfaceRun& to : sides[1]) {
          best =
              std::min(best, std::hypot((to.z - from.z) * spacing[0], (to.y - from.y) * spacing[1],
                                        (std::clamp(x, to.first, to.last) - x) * spacing[2]));
        }
      }
    }
    EXPECT_THAT(nearest_distances(sides[0], sides[1], spacing),
                testing::Pointwise(testing::DoubleNear(1e-12), expected));
  }
}

TEST(Surfaces, MedPyPoolsBothDirectionsAndMonaiTakesTheLargerPercentile) {
  const LabelMap truth = map_from({1, 0, 0, 0, 0}, {1, 5});
  const LabelMap found = map_from({1, 0, 0, 0, 1}, {1, 5});  // At 0 and 8; the truth is at 0.
  const auto under = [&](SurfaceConvention convention) {
    return surface_distances(ones_in(truth), ones_in(found), truth.shape, std::array{1.0, 2.0},
                             {convention});
  };
  const SurfaceDistances medpy = under(SurfaceConvention::kMedPy);
  EXPECT_EQ(medpy.hd, 8);
  EXPECT_EQ(medpy.asd, 4);
  EXPECT_DOUBLE_EQ(medpy.assd, 8.0 / 3);
  EXPECT_DOUBLE_EQ(medpy.nsd, 2.0 / 3);
  EXPECT_DOUBLE_EQ(medpy.hd95, 7.2);
  EXPECT_DOUBLE_EQ(under(SurfaceConvention::kMonai).hd95, 7.6);
}

TEST(Segments, VoidLeavesTheUnionAndAnIouOfAHalfIsNoMatch) {
  MapPair pair(map_from({1, 1, 0, 0, 2, 2}, {1, 6}), map_from({7, 7, 7, 7, 8, 0}, {1, 6}));
  const std::vector<Segment> truth = {{1, 5}, {2, 5}};
  const std::vector<Segment> found = {{7, 5}, {8, 5}};
  pair.true_segments = {truth};
  pair.predicted_segments = {found};
  const auto outcomes =
      match_segments(pair, count_overlaps(pair.truth, pair.predicted), {}).outcomes;
  ASSERT_EQ(outcomes.size(), 3);
  EXPECT_EQ(outcomes[0].iou, 1);
  EXPECT_EQ(outcomes[1].kind, SegmentOutcome::kFalseNegative);
  EXPECT_EQ(outcomes[2].kind, SegmentOutcome::kFalsePositive);
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/quantize/agreement.h"

#include <numbers>

#include "boresight/core/testing.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

struct Found {
  std::array<double, 4> xyxy = {0, 0, 10, 10};
  double score = 0.8;
  int64_t label = 1;
};

Table table_of(const std::vector<Found>& boxes) {
  Table table;
  table.boxes_are_corners = true;
  for (const Found& box : boxes) {
    table.add_row(table.intern_image(int64_t{0}), table.intern_category(box.label), box.xyxy);
    table.score.push_back(box.score);
  }
  return table;
}

double between(const Table& a, const Table& b) {
  EXPECT_NEAR(disagreement({&a, 1}, {&b, 1}), disagreement({&b, 1}, {&a, 1}), 1e-12);
  return disagreement({&a, 1}, {&b, 1});
}

TEST(Disagreement, CountsShiftsScoresClassesAndExtras) {
  const auto with = [](const std::vector<Found>& other) {
    return between(table_of({Found()}), table_of(other));
  };
  EXPECT_EQ(with({Found()}), 0);
  EXPECT_EQ(with({}), 1);
  EXPECT_EQ(with({{.label = 2}}), 1);
  EXPECT_NEAR(with({{.xyxy = {0, 0, 10, 9}}}), 0.01, 1e-9);
  EXPECT_NEAR(with({{.score = 0.4}}), 0.25, 1e-9);
  EXPECT_NEAR(with({Found(), {.xyxy = {50, 50, 60, 60}}}), 1.0 / 3, 1e-9);
  EXPECT_EQ(between(table_of({}), table_of({})), 0);
}

TEST(Disagreement, CountsMasksInTheSameBoxes) {
  const auto masked = [](double pixels) {
    Table table = table_of({Found()});
    table.mask.push_back(
        MaskCodec().store_counts(std::array{0.0, pixels, 100 - pixels}, 10, 10, table.arena));
    return table;
  };
  EXPECT_EQ(between(masked(60), masked(60)), 0);
  EXPECT_EQ(between(masked(0), masked(0)), 0);
  EXPECT_EQ(between(masked(60), masked(0)), 1);
  EXPECT_NEAR(between(masked(60), masked(30)), 0.25, 1e-9);
}

TEST(Disagreement, CountsKeypointsInTheSameBoxes) {
  const auto posed = [](double x) {
    Table table = table_of({Found()});
    table.keypoints.push_back(table.arena.copy<double>(std::vector<double>{1, 1, 0.9, x, 5, 0}));
    return table;
  };
  EXPECT_EQ(between(posed(0), posed(0)), 0);
  EXPECT_NEAR(between(posed(0), posed(10)), 0.25, 1e-9);  // One of the two points is far off.
}

TEST(Disagreement, CountsAnglesInTheSameUprightBoxes) {
  const auto turned = [](double angle) {
    Table table = table_of({Found()});
    table.quad.push_back(table.arena.copy<double>(quad_of(RotatedRect{5, 5, 9, 2, angle})));
    return table;
  };
  constexpr double kEighth = std::numbers::pi / 4;
  EXPECT_NEAR(between(turned(kEighth), turned(5 * kEighth)), 0, 1e-9);
  EXPECT_NEAR(between(turned(kEighth), turned(-kEighth)), 49.0 / 64, 1e-9);  // They share 4 of 32.
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/geometry/quad.h"

#include <gtest/gtest.h>

#include <numbers>

#include "boresight/core/random.h"

namespace boresight::detail {
namespace {

TEST(Quad, ASquareAndItsEighthTurnShareARegularOctagon) {
  const Quad upright = quad_of({0, 0, 2, 2, 0});
  const Quad turned = quad_of({0, 0, 2, 2, std::numbers::pi / 4});
  EXPECT_NEAR(quad_overlap(upright, turned), 8 * (std::numbers::sqrt2 - 1), 1e-12);
}

TEST(Quad, AConcaveShapeIsExactOnEitherSide) {
  const Quad dart = {0, 0, 10, 0, 3, 3, 0, 10};
  const Quad cover = {-1, -1, -1, 11, 11, 11, 11, -1};
  EXPECT_EQ(quad_area(dart), 30);
  EXPECT_DOUBLE_EQ(quad_overlap(dart, cover), 30);
  EXPECT_DOUBLE_EQ(quad_overlap(cover, dart), 30);
  EXPECT_DOUBLE_EQ(quad_overlap(dart, dart), 30);
  EXPECT_FALSE(edges_cross(dart));
  EXPECT_TRUE(edges_cross(Quad{0, 0, 10, 10, 10, 0, 0, 6}));
}

TEST(Quad, OverlapIsSymmetricAndARectangleEnclosesItself) {
  Random random{1};
  const auto number = [&] { return 1 + static_cast<double>(random.below(2000)) / 100; };
  for (int trial = 0; trial < 2000; ++trial) {
    Quad a, b;
    for (double& value : a) value = number();
    for (double& value : b) value = number();
    if (quad_area(a) > 1e-6 && quad_area(b) > 1e-6) {
      EXPECT_NEAR(quad_overlap(a, b), quad_overlap(b, a), 1e-9);
    }
    const RotatedRect rect{number(), number(), number(), number(), number()};
    const RotatedRect fitted = enclosing_rect(quad_of(rect));
    EXPECT_NEAR(fitted.w * fitted.h, rect.w * rect.h, 1e-9);
    EXPECT_NEAR(quad_overlap(quad_of(fitted), quad_of(rect)), rect.w * rect.h, 1e-9);
    EXPECT_GT(prob_iou(Gaussian(rect), Gaussian(fitted)), 0.999);
  }
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/geometry/outline.h"

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/geometry/polygon.h"

namespace boresight::detail {
namespace {

TEST(Outline, AnyMaskComesBackFromItsBridgedOutlines) {
  Random random(4);
  for (int trial = 0; trial < 300; ++trial) {
    const auto height = static_cast<uint32_t>(random.between(1, 12));
    const auto width = static_cast<uint32_t>(random.between(1, 12));
    std::vector<uint8_t> pixels(size_t{height} * width);
    for (uint8_t& pixel : pixels) pixel = random.below(10) <= trial % 10U ? 1 : 0;
    const Edges mask = edges_from_dense({pixels.data(), height, width, width, 1});
    Ring packed = bridged_rings(mask_outlines(mask, height));
    ASSERT_EQ(packed.empty(), mask_area(mask) == 0);
    if (packed.empty()) continue;
    packed.insert(packed.begin(), static_cast<double>(packed.size()));
    Rasterizer rasterizer;
    const EdgeView drawn = rasterizer.rasterize(packed, height, width);
    ASSERT_EQ(mask_area(drawn), mask_area(mask));
    ASSERT_EQ(mask_overlap(drawn, mask), mask_area(mask));
  }
}

TEST(Outline, ARectangleHasFourCorners) {
  const std::vector<Ring> rings = mask_outlines(Edges{11, 13, 21, 23, 31, 33}, 10);
  ASSERT_EQ(rings.size(), 1);
  EXPECT_THAT(rings[0], testing::ElementsAre(4, 1, 4, 3, 1, 3, 1, 1));
}

TEST(Outline, ClippingCutsEdgesAndDoesNotBendThem) {
  EXPECT_THAT(clipped_ring({0, 0, 20, 0, 0, 20}, {0, 0, 10, 30}),
              testing::ElementsAre(0, 0, 10, 0, 10, 10, 0, 20));
  EXPECT_TRUE(clipped_ring({11, 0, 20, 0, 11, 20}, {0, 0, 10, 30}).empty());
}

}  // namespace
}  // namespace boresight::detail

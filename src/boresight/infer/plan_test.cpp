#include "boresight/infer/plan.h"

#include <sstream>

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

TEST(TileGrid, CoversEveryPixelWithWholeTilesThatOverlap) {
  for (int length = 1; length < 200; ++length) {
    int covered = 0;
    for (const PixelRect& tile : tile_grid({length, 5}, {20, 20}, 0.25)) {
      ASSERT_EQ(tile.width, std::min(length, 20));
      ASSERT_LE(tile.left, std::max(0, covered - 5));
      ASSERT_GT(tile.left + tile.width, covered);
      covered = tile.left + tile.width;
    }
    ASSERT_EQ(covered, length);
  }
}

std::string passes_for(ImageSize image) {
  std::ostringstream text;
  for (const Pass& pass : face_passes(image))
    text << pass.scale << (pass.mirror ? "m" : "") << std::array{"", "L", "S"}[pass.keep] << ' ';
  return text.str();
}

// The largest scales are 1.87 - 0.3 - 0.1, 5.55 - 0.3 - 0.5 and 0.83 - 0.3.
TEST(FacePyramid, HasTheReferencesPasses) {
  EXPECT_EQ(passes_for({1024, 768}), "1 1m 0.5L 1.47S 0.25L 0.75L 1.25S ");
  EXPECT_EQ(passes_for({300, 300}), "1 1m 0.5L 2S 4S 4.75S 0.25L 0.75L 1.25S 1.5S 1.75S ");
  EXPECT_EQ(passes_for({2000, 2000}), "0.53 0.53m 0.265L 0.3975L 0.25L ");
}

}  // namespace
}  // namespace boresight::detail

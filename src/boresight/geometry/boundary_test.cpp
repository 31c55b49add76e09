#include "boresight/geometry/boundary.h"

#include "boresight/core/random.h"
#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

TEST(Boundary, ItsWidthIsAShareOfTheDiagonalWithHalvesRoundedToEven) {
  EXPECT_EQ(boundary_width(480, 640, 0.02), 16);
  EXPECT_EQ(boundary_width(3, 4, 0.5), 2);
  EXPECT_EQ(boundary_width(3, 4, 0.02), 1);
}

TEST(Boundary, HoldsThePixelsNearTheBackgroundOrTheBorder) {
  Random random(2);
  BoundaryFinder finder;
  size_t interior = 0;
  for (int round = 0; round < 400; ++round) {
    const auto height = static_cast<int>(random.between(1, 24));
    const auto width = static_cast<int>(random.between(1, 40));
    const auto distance = static_cast<int>(random.between(1, 4));
    std::vector<uint8_t> pixels(height * width, random.below(2));
    for (int64_t patches = random.between(0, 6); patches > 0; --patches) {
      const uint8_t value = random.below(2);
      const int64_t most = value == 0 ? 3 : 25;
      const int64_t top = random.below(height);
      const int64_t rows = std::min(random.between(1, most), height - top);
      for (int64_t x = random.below(width), left = random.between(1, most); x < width && left > 0;
           ++x, --left)
        std::fill_n(&pixels[x * height + top], rows, value);
    }
    const auto edges_of = [&](const std::vector<uint8_t>& bytes) {
      return edges_from_dense({bytes.data(), 1U * height, 1U * width, 1, height});
    };
    std::vector<uint8_t> expected(pixels.size());
    for (int at = 0; at < height * width; ++at) {
      for (int x = at / height - distance; x <= at / height + distance; ++x) {
        for (int y = at % height - distance; y <= at % height + distance; ++y) {
          if (x < 0 || x >= width || y < 0 || y >= height || pixels[x * height + y] == 0)
            expected[at] = pixels[at];
        }
      }
      interior += pixels[at] - expected[at];
    }
    // COCO's counts may hold zeros, which cut a run in two.
    Edges mask = edges_of(pixels);
    const uint32_t cut = random.below(pixels.size());
    mask.insert(std::ranges::upper_bound(mask, cut), 2, cut);
    Edges boundary;
    finder.find(mask, height, distance, boundary);
    ASSERT_EQ(mask_union(boundary, {}), edges_of(expected)) << "round " << round;
  }
  EXPECT_GT(interior, 10000);
}

}  // namespace
}  // namespace boresight::detail

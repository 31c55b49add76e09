#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/geometry/mask.h"

namespace boresight::detail {
namespace {

TEST(RowChanges, RowsOfAnyWidthAndStrideGiveTheRunsThatColumnsDo) {
  for_each_instruction_set([] {
    Random random(3);
    for (uint32_t width = 1; width <= 200; ++width) {
      const auto height = static_cast<uint32_t>(random.between(1, 6));
      const ptrdiff_t stride = width + random.below(3);
      const double density = random.uniform(-0.1, 1.1);
      std::vector<uint8_t> by_row((height - 1) * stride + width, 1);
      std::vector<uint8_t> by_column(height * width);
      for (uint32_t at = 0; at < height * width; ++at) {
        by_column[at] = random.chance(density) ? random.between(1, 255) : 0;
        by_row[at % height * stride + at / height] = by_column[at];
      }
      // A single row's columns have a stride of 1 too, so the runs are counted here.
      Edges expected;
      for (uint32_t at = 0; at <= height * width; ++at) {
        const bool foreground = at < height * width && by_column[at] != 0;
        if (foreground != (expected.size() % 2 == 1)) expected.push_back(at);
      }
      ASSERT_EQ(edges_from_dense({by_row.data(), height, width, stride, 1}), expected) << width;
    }
  });
}

}  // namespace
}  // namespace boresight::detail

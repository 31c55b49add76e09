#include "boresight/distance/distance.h"

#include <cmath>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/distance/bundle.h"
#include "boresight/distance/envelope.h"

namespace boresight::detail {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> map_of(const std::vector<uint8_t>& masks, const std::vector<size_t>& shape,
                          const DistanceOptions& options = {}) {
  std::vector<float> out(masks.size());
  signed_distance(masks, shape, out, options);
  return out;
}

TEST(Distance, IsNegativeInsideAndZeroOnTheInnerBoundary) {
  const std::vector<uint8_t> mask = {1, 9, 1, 1, 0, 0};
  for (const std::vector<size_t>& shape : {std::vector<size_t>{1, 1, 6}, {1, 6, 1}, {1, 1, 6, 1}}) {
    EXPECT_THAT(map_of(mask, shape, {.normalize = false}), ElementsAre(-4, -3, -2, 0, 1, 2));
    EXPECT_THAT(map_of(mask, shape), ElementsAre(-1, -0.75, -0.5, 0, 0.5, 1));
  }
}

TEST(Distance, EmptyAndFullMasksAreFinite) {
  const std::vector<uint8_t> full(12, 1);
  EXPECT_THAT(map_of(std::vector<uint8_t>(12), {1, 3, 4}), Each(0));
  EXPECT_THAT(map_of(full, {1, 3, 4}), Each(-1));
  EXPECT_THAT(map_of(full, {1, 3, 4}, {.normalize = false, .spacing = {2, 2}}), Each(-10));
}

TEST(Distance, EqualsASearchOfEveryVoxel) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const size_t depth = random.between(1, 4);
    const size_t height = random.between(1, 5);
    const size_t width = random.between(2, 18);
    const std::vector spacing = {random.uniform(0.2, 3), random.uniform(0.2, 3), 1.0};
    std::vector<uint8_t> mask(depth * height * width);
    const double share = std::pow(random.uniform(), 3);
    for (uint8_t& voxel : mask) voxel = random.chance(share) == (round % 2 == 0) ? 1 : 0;
    mask.front() = mask.back() == 0 ? 1 : 0;

    const auto map = map_of(mask, {1, depth, height, width}, {false, spacing});
    for (size_t i = 0; i < mask.size(); ++i) {
      double nearest = HUGE_VAL;
      for (size_t j = 0; j < mask.size(); ++j) {
        if (mask[i] == mask[j]) continue;
        const auto apart = [&](size_t stride, size_t length) {
          const auto [low, high] = std::minmax({i / stride % length, j / stride % length});
          return static_cast<double>(high - low);
        };
        const double z = apart(height * width, depth);
        const double y = apart(width, height);
        const double x = apart(1, width);
        const bool on_boundary = mask[i] != 0 && x + y + z == 1;
        nearest =
            std::min(nearest, on_boundary ? 0 : std::hypot(z * spacing[0], y * spacing[1], x));
      }
      ASSERT_NEAR(map[i], mask[i] != 0 ? -nearest : nearest, 1e-5);
    }
  }
}

TEST(Distance, TheSearchAndTheEnvelopeAgreeOnEveryInstructionSet) {
  for_each_instruction_set([] {
    Random random(3);
    Envelope envelope;
    std::vector<float> scratch;
    for (size_t length = 1; length < 100; length += 7) {
      std::vector<float> bundle(length * kBundleLines);
      std::vector<std::vector<float>> lines(kBundleLines);
      for (size_t line = 0; line < kBundleLines; ++line) {
        for (float sign = line % 2 == 0 ? 1 : -1; lines[line].size() < length;) {
          if (random.chance(0.01 * line)) sign = -sign;
          const float value = sign * (random.chance(0.7) ? HUGE_VALF : random.between(1, 900));
          bundle[lines[line].size() * kBundleLines + line] = value;
          lines[line].push_back(value);
        }
        envelope.relax(lines[line].data(), length, 1.5);
      }
      relax_bundle(bundle.data(), length, 1.5, scratch);
      for (size_t i = 0; i < bundle.size(); ++i) {
        ASSERT_EQ(bundle[i], lines[i % kBundleLines][i / kBundleLines]);
      }
    }
  });
}

TEST(Distance, ThreadsChangeNothing) {
  Random random(2);
  std::vector<uint8_t> masks(size_t{2} * 30 * 40 * 41);
  for (uint8_t& voxel : masks) voxel = random.chance(0.001) ? 1 : 0;
  EXPECT_TRUE(map_of(masks, {2, 30, 40, 41}, {.threads = 1}) ==
              map_of(masks, {2, 30, 40, 41}, {.threads = 3}));
}

TEST(Distance, SizesThatDisagreeAreAnError) {
  EXPECT_THAT(error_of([] { map_of({1, 0}, {1, 2, 2}); }), HasSubstr("4 voxels, but masks has 2"));
}

}  // namespace
}  // namespace boresight::detail

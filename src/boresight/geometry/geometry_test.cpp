#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/polygon.h"
#include "boresight/geometry/rle_text.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;

std::vector<uint8_t> paint(EdgeView edges, size_t pixels) {
  std::vector<uint8_t> bytes(pixels);
  for (size_t i = 0; i < edges.size(); i += 2)
    std::fill(bytes.begin() + edges[i], bytes.begin() + edges[i + 1], 1);
  return bytes;
}

TEST(Box, ACrowdDividesByTheDetectionAlone) {
  EXPECT_EQ(box_iou({0, 0, 2, 2}, {1, 0, 3, 2}), 0.25);
  EXPECT_EQ(box_iou({0, 0, 2, 2}, {1, 0, 3, 2}, true), 0.5);
  EXPECT_EQ(box_iou({0, 0, 2, 2}, {2, 0, 3, 2}), 0);
}

TEST(Mask, RunsAgreeWithPixelsInEveryLayout) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const auto height = static_cast<uint32_t>(random.between(1, 12));
    const auto width = static_cast<uint32_t>(random.between(1, 70));
    std::array<std::vector<uint8_t>, 2> by_column;
    std::array<Edges, 2> edges;
    for (size_t m = 0; m < 2; ++m) {
      const double density = random.uniform(-0.2, 1.2);
      std::vector<uint8_t> by_row(height * width);
      for (uint32_t at = 0; at < height * width; ++at) {
        by_column[m].push_back(random.chance(density) ? 1 : 0);
        by_row[at % height * width + at / height] = by_column[m].back() * random.between(1, 255);
      }
      edges[m] = edges_from_dense({by_column[m].data(), height, width, 1, height});
      ASSERT_EQ(edges_from_dense({by_row.data(), height, width, width, 1}), edges[m]);
      ASSERT_EQ(paint(edges[m], by_row.size()), by_column[m]);
    }
    uint32_t both = 0;
    for (size_t at = 0; at < by_column[0].size(); ++at) {
      both += by_column[0][at] & by_column[1][at];
      by_column[0][at] |= by_column[1][at];
    }
    for_each_instruction_set([&] { EXPECT_EQ(mask_overlap(edges[0], edges[1]), both); });
    EXPECT_EQ(paint(mask_union(edges[0], edges[1]), by_column[0].size()), by_column[0]);
  }
}

TEST(Mask, ARunThatWrapsIntoTheNextColumnSpansTheHeight) {
  const Box box = mask_box(Edges{7, 9}, 4);
  EXPECT_THAT((std::array{box.x, box.y, box.w, box.h}), ElementsAre(1, 0, 2, 4));
}

TEST(RleText, CountsOfEverySizeSurviveARoundTrip) {
  for_each_instruction_set([] {
    Random random(2);
    RleTextDecoder decoder;
    for (int round = 0; round < 500; ++round) {
      std::vector<uint32_t> counts(random.between(1, round % 2 == 0 ? 60 : 200));
      for (uint32_t& count : counts)
        count = random.below(uint64_t{1} << random.below(round % 2 == 0 ? 26 : 16));
      counts[random.below(counts.size())] <<= random.below(7);
      Edges edges;
      const uint64_t pixels = edges_from_counts(counts, edges);
      const auto decoded = decoder.decode(encode_rle_text(counts));
      ASSERT_TRUE(decoded);
      EXPECT_EQ(decoded->pixels, pixels);
      EXPECT_EQ(decoded->area, mask_area(edges));
      EXPECT_THAT(edges, testing::ElementsAreArray(decoded->edges.begin(), decoded->edges.end()));
      const auto measured = decoder.decode_padded(decoder.pad(encode_rle_text(counts)), false);
      ASSERT_TRUE(measured);
      EXPECT_THAT((std::array<uint64_t, 4>{measured->pixels, measured->area, measured->first,
                                           measured->end}),
                  ElementsAre(pixels, mask_area(edges), edges.empty() ? 0 : edges.front(),
                              edges.empty() ? 0 : edges.back()));
    }
  });
}

TEST(RleText, StrayCharactersAndEndlessNumbersAreRefused) {
  for_each_instruction_set([] {
    RleTextDecoder decoder;
    for (const char* text : {"12/4", "12p4", "12\xC3\xA9", "123a", "1aaaaaaa1"})
      EXPECT_FALSE(decoder.decode(text)) << text;
    EXPECT_TRUE(decoder.decode("1aaaaaa1"));
    for (size_t at = 0; at < 100; ++at)
      EXPECT_FALSE(decoder.decode(std::string(100, '1').replace(at, 1, "p"))) << at;
    // The counts 5, 1, 1, -1 and 4 add up to 10, but are no mask of that size.
    EXPECT_NE(decoder.decode_padded(decoder.pad("511N3"), false)->pixels, 10);
  });
}

TEST(Polygon, RingsAreUnitedAndClippedToTheImage) {
  Rasterizer rasterizer;
  const std::vector<double> rings = {8, -5, 1, 2, 1, 2, 3, -5, 3, 8, 1, 2,
                                     9, 2,  9, 9, 1, 9, 4, 0,  0, 3, 3};
  EXPECT_THAT(paint(rasterizer.rasterize(rings, 4, 3), 12),
              ElementsAre(0, 1, 1, 0, 0, 1, 1, 1, 0, 0, 1, 1));
}

TEST(Polygon, InputPastTheLimitsIsRefused) {
  Rasterizer rasterizer;
  const auto error = [&](std::vector<double> ring, uint32_t width) {
    return error_of([&] { return rasterizer.rasterize(ring, 4, width); });
  };
  EXPECT_THAT(error({6, 0, 0, 1e300, 0, 1, 1}, 4), testing::HasSubstr("coordinate 1e+300"));
  EXPECT_THAT(error({6, 0, 0, 1e7, 0, 1, 1}, 1e7), testing::HasSubstr("cross more than"));
}

TEST(Keypoints, TheBoundNeverHidesAPairThatReachesTheFloor) {
  Random random(3);
  KeypointSimilarity oks(coco_keypoint_sigmas());
  int skipped = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<double> object;
    std::vector<double> pose;
    const double spread = random.uniform(0, 30);
    for (int i = 0; i < 51; ++i) {
      object.push_back(i % 3 == 2 ? random.below(3) : random.uniform(0, 100));
      pose.push_back(object.back() + random.uniform(-spread, spread));
    }
    oks.set_object(object, {0, 0, 100, 100}, 5000);
    const double exact = oks.to(pose);
    EXPECT_EQ(oks.to(pose, exact), exact);
    skipped += oks.to(pose, 0.5) == 0 ? 1 : 0;
  }
  EXPECT_GT(skipped, 100);
}

}  // namespace
}  // namespace boresight::detail

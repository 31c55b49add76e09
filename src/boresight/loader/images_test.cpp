#include "boresight/loader/images.h"

#include <cmath>
#include <fstream>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/rows.h"
#include "boresight/loader/loader.h"
#include "boresight/loader/visits.h"
#include "boresight/loader/warp.h"

namespace boresight::detail {
namespace {

Image noisy_image(ImageSize size, Random& random) {
  Image image(size);
  for (uint8_t& value : image.pixels) value = random.below(256);
  return image;
}

double bilinear_at(const Image& image, double x, double y, int channel) {
  x = std::clamp(x - 0.5, 0.0, image.size.width - 1.0);
  y = std::clamp(y - 0.5, 0.0, image.size.height - 1.0);
  double sum = 0;
  for (int row = 0; row < image.size.height; ++row) {
    for (int column = 0; column < image.size.width; ++column) {
      sum += std::max(0.0, 1 - std::abs(x - column)) * std::max(0.0, 1 - std::abs(y - row)) *
             image.view().row(row)[3 * column + channel];
    }
  }
  return sum;
}

TEST(Warp, RowsAreBilinearAndTheSameOnEveryInstructionSet) {
  Random random(1);
  for (int trial = 0; trial < 6; ++trial) {
    const ImageSize size = trial < 2 ? ImageSize{2, 2} : ImageSize{29, 3};
    const Image image = noisy_image(size, random);
    constexpr size_t kCount = 150;  // More than one chunk. It starts and ends outside the image.
    const bool level = trial % 2 == 0;
    const bool mirrored = trial >= 4;
    const std::array start = {mirrored ? size.width + 1.0 : -1.0, level ? size.height - 0.8 : -1.0};
    const std::array step = {(size.width + 2.0) / kCount * (mirrored ? -1 : 1),
                             level ? 0 : (size.height + 2.0) / kCount};
    std::vector<uint8_t> first;
    for_each_instruction_set([&] {
      std::vector<uint8_t> row(4 * padded_row_length(kCount));
      warp_row(image, start, step, kCount, row.data());
      if (first.empty()) first = row;
      EXPECT_EQ(row, first);
    });
    for (size_t i = 0; i < kCount; ++i) {
      for (int c = 0; c < 3; ++c)
        EXPECT_NEAR(first[4 * i + c],
                    bilinear_at(image, start[0] + i * step[0], start[1] + i * step[1], c), 2);
    }
  }
}

TEST(Warp, MasksAndSpansTakeThePixelUnderEachCentre) {
  Random random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const ImageSize from = {7, 6};
    const ImageSize to = {11, 13};
    std::vector<uint8_t> source(from.area());
    for (uint8_t& value : source) value = random.chance(trial / 59.0) ? 1 : 0;
    const double slant = trial % 2 == 0 ? 0 : random.uniform(-0.4, 0.4);
    const double across = random.uniform(0.5, 2) * (trial % 4 < 2 ? 1 : -1);
    const Affine map = {across,
                        slant,
                        random.uniform(-2, 9),
                        -slant,
                        random.uniform(0.5, 3),
                        random.uniform(-4, 4)};
    std::vector<uint8_t> expected(to.area());
    for (int y = 0; y < to.height; ++y) {
      const auto [first, end] = covered_span(map.inverse(), from, y, to.width);
      for (int x = 0; x < to.width; ++x) {
        const auto [u, v] = map.inverse()(x + 0.5, y + 0.5);
        const bool inside = u >= 0 && u < from.width && v >= 0 && v < from.height;
        EXPECT_EQ(inside, x >= first && x < end);
        if (inside)
          expected[y * to.width + x] =
              source[static_cast<int>(v) * from.width + static_cast<int>(u)];
      }
    }
    EXPECT_EQ(warp_mask(edges_from_dense({source.data(), 6, 7, 7, 1}), from, map, to),
              edges_from_dense({expected.data(), 13, 11, 11, 1}));
  }
}

TEST(Visits, CompanionsWereVisitedOnTheSameRankAndKeepToTheirStream) {
  const Visits all(Sampler::training(400), 3);
  const Visits second(Sampler::training(400, {.shard = {1, 4}}), 3);
  EXPECT_EQ(second[50].companions, all[201].companions);
  EXPECT_EQ(second[50].companions[0], second[48].index);

  const Visits mixed(Sampler::two_stream({{0, 1, 2}, 1}, {{3, 4, 5, 6}, 2}, 20), 0);
  for (size_t i = 0; i < mixed.size(); ++i) {
    for (const size_t companion : mixed[i].companions) EXPECT_EQ(companion < 3, i % 3 == 0);
  }
}

TEST(ImageDataset, MosaicsDoNotDependOnThreadsOrOnWhatIsCached) {
  const TemporaryFolder folder;
  Random random(3);
  GroundTruth truth;
  constexpr int kImages = 200;  // More than the cache holds.
  const std::vector<double> box = {1, 1, 8, 6};
  const std::vector<int64_t> category = {7};
  for (int i = 0; i < kImages; ++i) {
    const std::string name = str("{}.png", i);
    std::ofstream(folder.path() / name) << encode_png(noisy_image({9 + i % 13, 7}, random));
    truth.add({.id = i, .file_name = name}, {.boxes_xyxy = box, .category_ids = category});
  }
  const ImageDataset images(truth, {.size = {16, 12},
                                    .pixel_type = PixelType::kUint8,
                                    .image_dir = folder.path(),
                                    .augment = true,
                                    .augmentation = {.mosaic = 0.8, .mixup = 0.3, .rotation = 20}});
  const auto read = [&](int threads, size_t start) {
    std::vector<std::pair<std::string, std::vector<float>>> samples;
    ClipBatches batches =
        Loader(images, Sampler::training(kImages), {.threads = threads}).epoch(1, start);
    while (const auto batch = batches.next()) {
      samples.emplace_back(
          std::string(static_cast<const char*>(batch->pixels.get()), size_t{3} * 16 * 12),
          batch->targets[0].boxes_xyxy);
    }
    return samples;
  };
  const auto whole = read(1, 0);
  EXPECT_EQ(read(4, 0), whole);
  EXPECT_EQ(read(2, 190), std::vector(whole.begin() + 190, whole.end()));
  EXPECT_EQ(images.sheet(3).size, (ImageSize{36, 28}));
}

}  // namespace
}  // namespace boresight::detail

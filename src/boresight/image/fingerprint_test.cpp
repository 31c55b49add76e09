#include "boresight/image/fingerprint.h"

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/image/picture_file.h"
#include "boresight/image/resize.h"

namespace boresight::detail {
namespace {

Fingerprint print_of(const std::string& bytes) {
  Image scratch;
  return fingerprint_of(bytes, "a", scratch);
}

Image dot_on_white(int left, int top) {
  Image image({320, 240}, 255);
  for (int y = top; y < top + 5; ++y) std::fill_n(image.row(y) + 3 * left, 3 * 5, 0);
  return image;
}

// Cells within `spread` of mid-grey.
Fingerprint random_print(Random& random, int spread) {
  Fingerprint print{.contrast = static_cast<float>(spread) / 2};
  for (uint8_t& cell : print.cells) cell = 128 + random.between(-spread, spread);
  return print;
}

TEST(Fingerprint, ACopyOfAnotherSizeAndFormatLooksAlike) {
  Random random(1);
  Image coarse({12, 9});
  for (uint8_t& value : coarse.pixels) value = random.below(256);
  const Image image = resize(coarse, {403, 397}, Filter::kBicubic);
  const Fingerprint original = print_of(encode_jpeg(image));
  EXPECT_EQ(original.size, image.size);
  for (const ImageSize size : {ImageSize{201, 198}, {150, 300}, {64, 64}}) {
    EXPECT_TRUE(look_alike(original, print_of(encode_png(resize(image, size, Filter::kBicubic)))));
  }
  EXPECT_FALSE(look_alike(original, print_of(encode_png(image.view().crop({40, 0, 363, 397})))));
}

TEST(Fingerprint, BlankAndNearlyBlankPicturesAreNotCopies) {
  const Fingerprint white = print_of(encode_png(Image({320, 240}, 255)));
  const Fingerprint dot = print_of(encode_png(dot_on_white(100, 100)));
  EXPECT_FALSE(look_alike(white, white));
  EXPECT_FALSE(look_alike(white, dot));
  EXPECT_FALSE(look_alike(dot, print_of(encode_png(dot_on_white(104, 100)))));
}

TEST(CopyIndex, FindsEveryCopyWithFewComparisons) {
  constexpr size_t kCount = 1500;
  Random random(2);
  CopyIndex index;
  std::vector<Fingerprint> prints;
  for (size_t id = 0; id < kCount; ++id) {
    prints.push_back(random_print(random, 100));
    ASSERT_EQ(index.original_of(prints[id], id), id);
  }
  for (size_t id = 0; id < kCount; ++id) {
    for (uint8_t& cell : prints[id].cells) cell += random.between(-7, 7);
    ASSERT_EQ(index.original_of(prints[id], kCount + id), id);
  }
  EXPECT_LT(index.comparisons(), 2 * kCount * 30);
}

TEST(CopyIndex, CrowdsOfCopiesOrOfNearMissesCostABoundedNumberOfComparisons) {
  constexpr size_t kCount = 2000;
  Random random(3);
  const Fingerprint print = random_print(random, 100);
  CopyIndex copies;
  CopyIndex faint;
  for (size_t id = 0; id < kCount; ++id) {
    ASSERT_EQ(copies.original_of(print, id), 0U);
    ASSERT_EQ(faint.original_of(random_print(random, 6), id), id);
  }
  EXPECT_EQ(copies.comparisons(), kCount - 1);
  EXPECT_LE(faint.comparisons(), kCount * CopyIndex::kMostComparisons);
}

TEST(PictureFile, TheContentOrTheSuffixMakesAPicture) {
  const TemporaryFolder folder;
  EXPECT_TRUE(is_picture_file(folder.write("frame", encode_jpeg(Image({2, 2})))));
  EXPECT_TRUE(is_picture_file(folder.write("a.download", "GIF89a")));
  EXPECT_TRUE(is_picture_file(folder.write("empty.JPG", "")));
  EXPECT_FALSE(is_picture_file(folder.write("cars.names", "BMW\nAudi\nVolkswagen\nFiat\n")));
  EXPECT_FALSE(is_picture_file(folder.write("Thumbs.db", "")));
  EXPECT_FALSE(is_picture_file(folder.path()));
}

}  // namespace
}  // namespace boresight::detail

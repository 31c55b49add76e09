#include "boresight/image/image.h"

#include <cmath>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/image/decoders.h"
#include "boresight/image/draw.h"
#include "boresight/image/resize.h"
#include "boresight/image/rows.h"

namespace boresight::detail {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

Image noise(ImageSize size, Random& random) {
  Image image(size);
  for (uint8_t& value : image.pixels) value = random.below(256);
  return image;
}

ImageSize random_size(Random& random, int most) {
  return {static_cast<int>(random.between(1, most)), static_cast<int>(random.between(1, most))};
}

TEST(Codec, PngRoundTripsAPartOfAnImage) {
  Random random(1);
  const Image image = noise({20, 9}, random);
  const Image part(image.view().crop({3, 2, 11, 5}));
  EXPECT_EQ(decode_image(encode_png(image.view().crop({3, 2, 11, 5}))).pixels, part.pixels);
  EXPECT_THAT(error_of([&] { (void)image.view().crop({10, 0, 11, 5}); }), HasSubstr("inside"));
  EXPECT_THAT(error_of([] { (void)encode_png(Image()); }), HasSubstr("0 x 0"));
  EXPECT_THAT(error_of([] { (void)encode_jpeg(Image()); }), HasSubstr("0 x 0"));
}

TEST(Codec, ATruncatedFileIsAnErrorThatNamesIt) {
  Random random(2);
  const Image image = noise({17, 18}, random);
  for (const std::string& bytes : {encode_jpeg(image), encode_png(image)}) {
    for (size_t length = 0; length + 12 < bytes.size(); ++length) {  // PNG's last 12 say nothing.
      ASSERT_THAT(error_of([&] { (void)decode_image(bytes.substr(0, length), "a.img"); }),
                  HasSubstr("a.img: "));
    }
  }
}

TEST(Codec, DamageGivesAnErrorOrAWholeImage) {
  Random random(3);
  const Image image = noise({17, 18}, random);
  for (const std::string& bytes : {encode_jpeg(image), encode_png(image)}) {
    for (size_t at = 0; at < bytes.size(); ++at) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << random.below(8));
      try {
        const Image found = decode_image(damaged, "a.img");
        ASSERT_EQ(found.pixels.size(), 3 * found.size.area());
        ASSERT_TRUE(bytes[1] != 'P' || found.pixels == image.pixels);  // PNG has checksums.
      } catch (const InvalidInput& error) {
        ASSERT_THAT(error.what(), HasSubstr("a.img: "));
      }
    }
  }
}

TEST(Codec, ExifIsReadInEitherByteOrderAndNeverPastItsEnd) {
  using namespace std::string_view_literals;
  const auto little = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0"sv;
  EXPECT_EQ(exif_orientation(little), 6);
  EXPECT_EQ(exif_orientation("MM\0*\0\0\0\x08\0\x01\x01\x12\0\x04\0\0\0\x01\0\0\0\x08"sv), 8);
  for (size_t length = 0; length < little.size(); ++length) {
    EXPECT_EQ(exif_orientation(little.substr(0, length)), 1);
  }
}

TEST(Codec, ASizeThatDisagreesWithTheAnnotationsNamesTheFile) {
  require_annotated_size("a.jpg", {4, 3}, {4, 3});
  EXPECT_THAT(error_of([] { require_annotated_size("a.jpg", {4, 3}, {3, 4}); }),
              testing::AllOf(HasSubstr("a.jpg: the image is 4 x 3"), HasSubstr("EXIF")));
}

TEST(Resize, BilinearHasHalfPixelCentres) {
  Image image({2, 1});
  std::fill_n(image.row(0) + 3, 3, 100);
  EXPECT_THAT(resize(image, {4, 1}, Filter::kBilinear).pixels,
              ElementsAre(0, 0, 0, 25, 25, 25, 75, 75, 75, 100, 100, 100));
}

TEST(Resize, FlatStaysFlat) {
  Random random(4);
  for (int round = 0; round < 40; ++round) {
    const Image flat(random_size(random, 200), 255 - round);
    for (const Filter filter : {Filter::kBilinear, Filter::kBicubic}) {
      ASSERT_THAT(resize(flat, random_size(random, 20), filter).pixels, Each(255 - round));
    }
  }
}

TEST(Resize, ACropPastTheEdgeEqualsACropOfABlackBorder) {
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    const Image image = noise(random_size(random, 30), random);
    Image framed({110, 110});
    resize_into(image, image.size, Filter::kBicubic, framed.row(30) + 90, framed.stride());
    const auto [left, top] = random_size(random, 60);
    const auto [width, height] = random_size(random, 50);
    Image out(random_size(random, 40));
    Resizer(image.size, {left - 30, top - 30, width, height}, out.size, Filter::kBicubic)
        .run(image, [&](int y, uint8_t* row) { pack_rgb(row, out.size.width, out.row(y)); });
    ASSERT_EQ(
        out.pixels,
        resize(framed.view().crop({left, top, width, height}), out.size, Filter::kBicubic).pixels);
  }
}

TEST(Rows, EveryInstructionSetGivesTheSameBytes) {
  std::vector<std::vector<float>> results;
  for_each_instruction_set([&] {
    Random random(6);
    std::vector<float>& all = results.emplace_back();
    for (int round = 0; round < 40; ++round) {
      const Image image = noise(random_size(random, 90), random);
      const ImageSize size = random_size(random, 50);
      const ColorShift shift = {random.uniform(-1, 1), random.uniform(0, 2), random.uniform(0, 2)};
      const size_t width = size.width;
      std::vector<uint8_t> bytes(6 * width);
      Resizer(image.size, {0, 0, image.size.width, image.size.height}, size,
              round % 4 == 0 ? Filter::kBilinear : Filter::kBicubic, round % 2 == 0)
          .run(image, [&](int /*y*/, uint8_t* row) {
            pack_rgb(row, width, &bytes[3 * width]);
            shift_colors(row, width, shift);
            split_rgb(row, width, bytes.data(), &bytes[width], &bytes[2 * width]);
            all.resize(all.size() + bytes.size());
            stream_as_floats(bytes.data(), bytes.size(), &all[all.size() - bytes.size()]);
          });
    }
  });
  for (const auto& result : results) EXPECT_TRUE(result == results[0]);
}

std::string picture_of(const Image& image) {
  std::string text;
  for (size_t i = 0; i < image.size.area(); ++i) {
    text += image.pixels[3 * i] == 0 ? '#' : image.pixels[3 * i] == 255 ? 'o' : '.';
  }
  return text;
}

TEST(Draw, ALabelSitsAboveItsBox) {
  Image image({10, 14}, 9);
  draw_boxes(image, std::vector<DrawnBox>{{{1, 10, 99, 13}, "T", {255, 255, 0}}});
  EXPECT_EQ(picture_of(image),
            ".ooooooo.."
            ".o#####o.."
            ".ooo#ooo.."
            ".ooo#ooo.."
            ".ooo#ooo.."
            ".ooo#ooo.."
            ".ooo#ooo.."
            ".ooo#ooo.."
            ".ooooooo.."
            ".ooooooo.."
            ".ooooooooo"
            ".o.......o"
            ".ooooooooo"
            "..........");
}

TEST(Draw, WildBoxesAndLabelsStayInsideTheImage) {
  Image image({8, 8}, 9);
  draw_boxes(image, std::vector<DrawnBox>{{{NAN, 0, 4, 4}, "a"}, {{-9, -9, -2, -2}, "b"}});
  EXPECT_THAT(image.pixels, Each(9));
  draw_boxes(image, std::vector<DrawnBox>{{{1e300, 1e300, -1e300, -1e300}, "\xFF\n猫~"},
                                          {{8, 8, 8, 8}, std::string(9999, 'x')}});
  EXPECT_NE(image.pixels[0], 9);
}

}  // namespace
}  // namespace boresight::detail

#include <png.h>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/image/label_files.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<int32_t> labels_in(const LabelMap& map) {
  std::vector<int32_t> labels;
  for (const LabelRun& run : map.runs)
    labels.resize(labels.size() / map.width() * map.width() + run.end, run.label);
  return labels;
}

// Patches of a few values, with some noise.
std::vector<int32_t> patchy_labels(size_t height, size_t width, int bits, Random& random) {
  std::vector<int32_t> labels(height * width);
  for (size_t i = 0; i < labels.size(); ++i) {
    labels[i] = i >= width && random.chance(0.7) ? labels[i - width]
                : i > 0 && random.chance(0.9)    ? labels[i - 1]
                                                 : static_cast<int32_t>(random.below(1U << bits));
  }
  return labels;
}

struct PngKind {
  int type, depth, channels;
};

std::string png_by_libpng(const std::vector<int32_t>& labels, size_t width, PngKind kind,
                          int filters, int interlace) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_write_fn(
      png, &bytes,
      [](png_structp to, png_bytep data, size_t size) {
        static_cast<std::string*>(png_get_io_ptr(to))->append(reinterpret_cast<char*>(data), size);
      },
      [](png_structp) {});
  png_set_IHDR(png, info, width, labels.size() / width, kind.depth, kind.type, interlace, 0, 0);
  const std::vector<png_color> palette(256);
  if (kind.type == PNG_COLOR_TYPE_PALETTE) png_set_PLTE(png, info, palette.data(), 1 << kind.depth);
  png_set_filter(png, 0, filters);
  png_write_info(png, info);
  png_set_packing(png);
  png_set_swap(png);
  const size_t size = kind.channels * (kind.depth == 16 ? 2 : 1);
  std::vector<uint8_t> row(width * size);
  for (int pass = png_set_interlace_handling(png); pass > 0; --pass) {
    for (size_t start = 0; start < labels.size(); start += width) {
      for (size_t x = 0; x < width; ++x) std::memcpy(&row[x * size], &labels[start + x], size);
      png_write_row(png, row.data());
    }
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

TEST(LabelPng, EveryTypeFilterAndInterlacingGivesWhatLibpngWrote) {
  Random random(1);
  for (const PngKind kind : std::vector<PngKind>{{0, 1, 1},
                                                 {0, 2, 1},
                                                 {0, 8, 1},
                                                 {0, 16, 1},
                                                 {3, 4, 1},
                                                 {3, 8, 1},
                                                 {4, 8, 2},
                                                 {4, 16, 2},
                                                 {2, 8, 3},
                                                 {6, 8, 4}}) {
    for (const int filters : {PNG_FILTER_NONE, PNG_FILTER_SUB, PNG_FILTER_UP, PNG_FILTER_AVG,
                              PNG_FILTER_PAETH, PNG_ALL_FILTERS}) {
      for (const int interlace : {0, 1, 0, 1}) {
        const size_t width = 1 + random.below(random.chance(0.3) ? 6 : 150);
        const bool is_colour = kind.channels >= 3;
        const std::vector<int32_t> labels =
            patchy_labels(1 + random.below(20), width, is_colour ? 24 : kind.depth, random);
        const LabelMap map =
            decode_label_png(png_by_libpng(labels, width, kind, filters, interlace), "a.png",
                             is_colour ? PngLabels::kColour : PngLabels::kIndex);
        ASSERT_EQ(labels_in(map), labels) << kind.type << ' ' << kind.depth << ' ' << filters;
      }
    }
  }
}

TEST(LabelPng, ColoursAndDamageAreRefused) {
  const std::string colours = png_by_libpng({0x010101, 0x0000FF}, 2, {2, 8, 3}, PNG_ALL_FILTERS, 0);
  EXPECT_THAT(error_of([&] { (void)decode_label_png(colours, "a.png", PngLabels::kIndex); }),
              HasSubstr("a.png: it holds colours"));
  for (size_t at = 8; at < colours.size() - 12; ++at) {
    std::string changed = colours;
    changed[at] ^= 0x10;
    for (const std::string& bytes : {changed, colours.substr(0, at)}) {
      EXPECT_THAT(error_of([&] { (void)decode_label_png(bytes, "a.png", PngLabels::kColour); }),
                  HasSubstr("a.png: this PNG file is damaged"));
    }
  }
}

TEST(LabelMaps, RunsOfEveryItemSizeAndWidthHoldTheArray) {
  for_each_instruction_set([] {
    Random random(2);
    for (size_t width = 1; width < 200; width += 1 + width / 20) {
      const std::vector<int32_t> labels = patchy_labels(3, width, 7, random);
      const auto check = [&]<typename T>(T /*type*/) {
        const std::vector<T> values(labels.begin(), labels.end());
        EXPECT_EQ(labels_in(label_map_of({values.data(), {3, width}}, "a")), labels);
      };
      check(uint8_t{});
      check(int16_t{});
      check(float{});
      check(int64_t{});
    }
  });
}

TEST(LabelMaps, TransposingReversesTheAxes) {
  Random random(3);
  const std::vector<int32_t> labels = patchy_labels(size_t{4} * 5, 6, 2, random);
  const LabelMap turned = transposed(label_map_of({labels.data(), {4, 5, 6}}, "a"));
  EXPECT_THAT(turned.shape, ElementsAre(6, 5, 4));
  const std::vector<int32_t> found = labels_in(turned);
  for (size_t i = 0; i < labels.size(); ++i)
    ASSERT_EQ(found[i % 6 * 20 + i / 6 % 5 * 4 + i / 30], labels[i]);
}

TEST(LabelMaps, ProbabilitiesAndHugeLabelsAreRefused) {
  const float half = 0.5;
  const int64_t huge = int64_t{1} << 32;
  EXPECT_THAT(error_of([&] { (void)label_map_of({&half, {1, 1}}, "a"); }),
              HasSubstr("a: the value 0.5 is not a label"));
  EXPECT_THAT(error_of([&] { (void)label_map_of({&huge, {1, 1}}, "a"); }),
              HasSubstr("does not fit 32 bits"));
}

}  // namespace
}  // namespace boresight::detail

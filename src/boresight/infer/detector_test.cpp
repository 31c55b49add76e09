#include "boresight/infer/detector.h"

#include <cmath>
#include <thread>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/infer/kernels.h"
#include "boresight/infer/predict.h"
#include "boresight/labels/table.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

// A raw YOLOX of one class, with 2 x 2 cells of 8 pixels. A cell scores its corner's brightness.
class CornerBackend : public Backend {
 public:
  explicit CornerBackend(int64_t batch) : batch_(batch) {}

  [[nodiscard]] std::vector<int64_t> input_shape() const override { return {batch_, 3, 16, 16}; }
  std::vector<Tensor> run(const Tensor& input) override {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_TRUE(batch_ < 0 || input.shape[0] == batch_);
    std::vector<float> rows;
    for (int64_t item = 0; item < input.shape[0]; ++item) {
      for (const int corner : {0, 8, 128, 136})
        rows.insert(rows.end(), {0.5F, 0.5F, 0, 0, input.values[item * 768 + corner] / 256, 1});
    }
    return {Tensor::from("output", {input.shape[0], 4, 6}, rows)};
  }

  std::thread::id caller = std::this_thread::get_id();

 private:
  int64_t batch_;
};

Detector corner_detector(int64_t batch, int threads, Settings settings = {}) {
  settings.insert({{"preset", "yolox"}, {"strides", 8}, {"pad", 0}});
  return {std::make_shared<CornerBackend>(batch), settings, threads};
}

TEST(Detector, MapsBoxesBackToTheImage) {
  const auto found = corner_detector(1, 1).detect(Image({64, 32}, 128));
  EXPECT_EQ(found, (std::vector<Detection>{{{0, 0, 32, 32}, 0.5}, {{32, 0, 64, 32}, 0.5}}));
}

TEST(Detector, BatchesAndThreadsChangeNothing) {
  Random random(3);
  std::vector<Image> images;
  for (int i = 0; i < 23; ++i) {
    images.emplace_back(ImageSize{static_cast<int>(random.between(1, 50)),
                                  static_cast<int>(random.between(1, 50))});
    for (uint8_t& value : images.back().pixels) value = random.below(256);
  }
  const std::vector<ImageView> views(images.begin(), images.end());
  for (Settings settings :
       std::vector<Settings>{{},
                             {{"tile", 16}, {"mirror", true}},
                             {{"scales", {0.3, 1.1}}},
                             {{"sniper", {60, 20}}, {"chip_size", 30}, {"chip_stride", 25}}}) {
    std::vector<std::vector<Detection>> expected;
    for (const ImageView& view : views)
      expected.push_back(corner_detector(1, 1, settings).detect(view));
    for (const int threads : {1, 2, 6})
      EXPECT_EQ(corner_detector(5, threads, settings).detect(views), expected);
    settings.emplace("batch_size", 4);
    EXPECT_EQ(corner_detector(-1, 3, settings).detect(views), expected);
  }
}

TEST(Detector, ItsTwoHalvesMakeTheWhole) {
  const Detector detector = corner_detector(1, 1);
  const Image image({30, 21}, 200);
  const std::vector<Tensor> outputs = detector.backend()->run(detector.preprocess(image));
  EXPECT_EQ(detector.postprocess(outputs, image.size), detector.detect(image));
}

TEST(Detector, RefusesOutputsWhoseShapeAndValuesDisagree) {
  const std::vector<Tensor> outputs = {Tensor::from("short", {1, 4, 6}, {1, 2, 3})};
  EXPECT_THAT(error_of([&] { (void)corner_detector(1, 1).postprocess(outputs, {16, 16}); }),
              HasSubstr("does not fit"));
}

// It finds one object twice. The better has a mask of the left half, and a keypoint at (4, 6).
class TwiceDecoder : public Decoder {
 public:
  [[nodiscard]] Decoded decode(std::span<const Tensor> outputs, ImageSize input) const override {
    EXPECT_EQ(outputs[0].shape, (std::vector<int64_t>{1, 4, 6}));
    EXPECT_EQ(input, (ImageSize{16, 16}));
    const float score = outputs[0].values[4];
    return {.boxes = {{{0, 0, 16, 8}, score / 2, 3}, {{0, 0, 16, 8}, score, 3}},
            .masks = Tensor::from("", {2, 1, 2}, {0, 1, 1, 0}),
            .keypoints = Tensor::from("", {2, 1, 3}, {0, 0, 0, 4, 6, 1})};
  }
};

TEST(Detector, ADecoderOfOnesOwnGetsEachImageAndItsShapesFollowTheBestBox) {
  const Detector detector(std::make_shared<CornerBackend>(2), std::make_shared<TwiceDecoder>(),
                          {{"std", 1}, {"min_score", 0.1}}, 3);
  const std::vector<Image> images = {Image({32, 32}, 128), Image({16, 16}, 0), Image({16, 16}, 64)};
  const std::vector<ImageView> views(images.begin(), images.end());
  EXPECT_EQ(detector.detect(views[0]), (std::vector<Detection>{{{0, 0, 32, 16}, 0.5, 3}}));
  const Detections found = detector.detections(views);
  const Table& rows = Table::of(found);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows.mask[0].area, 16 * 16);
  EXPECT_EQ(rows.mask[0].edges().front(), 0);
  EXPECT_EQ(rows.mask[1].area, 8 * 8);
  EXPECT_THAT(rows.pose(0), testing::ElementsAre(8, 12, 1));
}

TEST(Predict, SkipsOnlyWhenAskedAndDrawsTheRest) {
  const TemporaryFolder folder;
  for (int i = 1; i <= 9; ++i) {
    (void)folder.write("in/" + std::to_string(i) + ".png",
                       i % 4 == 1 ? "damaged" : encode_png(Image({16, 16}, 200)));
  }
  const Detector detector = corner_detector(2, 4);
  EXPECT_THAT(error_of([&] { (void)predict(detector, folder.path() / "in"); }), HasSubstr("1.png"));
  const Prediction result = predict(detector, folder.path() / "in",
                                    {.draw = folder.path() / "out", .skip_unreadable = true});
  EXPECT_EQ(result.images, 9);
  EXPECT_EQ(result.skipped.size(), 3);
  EXPECT_EQ(result.detections.size(), 24);
  EXPECT_NE(read_image(folder.path() / "out/8.png").pixels, Image({16, 16}, 200).pixels);
}

TEST(Kernels, AgreeWithPlainLoopsAtEveryLength) {
  for_each_instruction_set([] {
    Random random(5);
    for (size_t count = 1; count < 40; ++count) {
      std::vector<uint8_t> row(4 * count);
      for (uint8_t& value : row) value = random.below(256);
      std::vector<float> planes(3 * count);
      normalize_row(row.data(), count, {1, 2, 3}, {1, 2, 4},
                    {planes.data(), &planes[count], &planes[2 * count]});
      std::vector<uint8_t> packed;
      for (size_t i = 0; i < row.size(); ++i) {
        if (i % 4 < 3) packed.push_back(row[i]);
      }
      std::vector<float> same(planes.size());
      normalize_packed_row(packed.data(), count, {1, 2, 3}, {1, 2, 4},
                           {same.data(), &same[count], &same[2 * count]});
      ASSERT_EQ(same, planes);
      std::vector<size_t> expected;
      for (size_t i = 0; i < planes.size(); ++i) {
        const size_t channel = i / count;
        ASSERT_EQ(planes[i] * (1 << channel) + channel + 1, row[4 * (i % count) + channel]);
        if (i % 37 == 20) planes[i] = NAN;
        if (i % 37 == 20 || planes[i] >= 120) expected.push_back(i);
      }
      std::vector<size_t> places;
      find_not_below(planes, 120, places);
      ASSERT_EQ(places, expected);
    }
  });
}

}  // namespace
}  // namespace boresight::detail

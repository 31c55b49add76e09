#include "boresight/infer/predict.h"

#include <thread>

#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/labels/table.h"
#include "boresight/video/video.h"
#include "boresight/video/video_writer.h"

namespace boresight::detail {
namespace {

// A raw YOLOX of one class and one cell, which scores the image's brightness.
class BrightnessBackend : public Backend {
 public:
  [[nodiscard]] std::vector<int64_t> input_shape() const override { return {-1, 3, 16, 16}; }
  std::vector<Tensor> run(const Tensor& input) override {
    std::vector<float> rows;
    for (int64_t item = 0; item < input.shape[0]; ++item)
      rows.insert(rows.end(), {0.5F, 0.5F, 0, 0, input.values[item * 768] / 256, 1});
    return {Tensor::from("output", {input.shape[0], 1, 6}, rows)};
  }
};

Detector brightness_detector(int batch, int threads) {
  return {std::make_shared<BrightnessBackend>(),
          {{"preset", "yolox"}, {"strides", 16}, {"boxes", "raw"}, {"batch_size", batch}},
          threads};
}

// Frame i has the brightness 20 + 10 i, and is shown at i / 10 seconds.
std::filesystem::path write_fade(const std::filesystem::path& path, int frames) {
  VideoWriter writer(path, {.size = {32, 32}});
  for (int i = 0; i < frames; ++i) writer.add(Image({32, 32}, 20 + 10 * i), i / 10.0);
  writer.finish();
  return path;
}

TEST(Predict, HandsOverAndDrawsFramesInOrderAtAnyBatchSizeAndThreadCount) {
  const TemporaryFolder folder;
  const auto first = write_fade(folder.path() / "a.mp4", 21);
  const auto picture = folder.write("b.png", encode_png(Image({32, 32}, 128)));
  const auto last = write_fade(folder.path() / "c.mp4", 4);
  std::vector<double> expected;
  for (int frame = 0; frame < 21; frame += 2) expected.push_back(20 + 10 * frame);
  expected.insert(expected.end(), {128, 20, 40});
  for (const auto& [batch, threads] : {std::pair(1, 1), {1, 4}, {5, 4}}) {
    std::vector<double> seen;
    const auto take = [&, caller = std::this_thread::get_id()](const Detections& found) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      seen.push_back(256 * Table::of(found).score.at(0));
    };
    const Prediction result = predict(
        brightness_detector(batch, threads), {first, picture, last},
        {.draw = folder.path() / "drawn", .draw_min_score = 1, .every = 2, .on_image = take});
    EXPECT_THAT(seen, testing::Pointwise(testing::DoubleNear(4), expected));
    EXPECT_EQ(result.frames, 13);
    EXPECT_EQ(result.detections.size(), 0);
    const Video drawn(folder.path() / "drawn/a.mp4");
    ASSERT_EQ(drawn.size(), 11);
    for (size_t i = 0; i < drawn.size(); ++i) {
      EXPECT_NEAR(drawn[i].pixels[0], expected[i], 7);
      EXPECT_NEAR(drawn.times()[i], 0.2 * static_cast<double>(i), 1e-6);
    }
    EXPECT_EQ(Video(folder.path() / "drawn/c.mp4").size(), 2);
  }
}

TEST(Predict, TakesEmptyBracesAsNoSourceAndTwoLiteralsAsTwoPaths) {
  const Detector detector = brightness_detector(1, 1);
  EXPECT_THAT(error_of([&] { (void)predict(detector, {}); }), testing::HasSubstr("nothing to run"));
  EXPECT_THAT(error_of([&] { (void)predict(detector, {"absent.mp4", "other.mp4"}); }),
              testing::HasSubstr("absent.mp4"));
}

}  // namespace
}  // namespace boresight::detail

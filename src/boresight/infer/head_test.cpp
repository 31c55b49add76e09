#include "boresight/infer/head.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/testing.h"
#include "boresight/infer/combine.h"
#include "boresight/infer/pipeline.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Takes the image in float16 after its source's size in int64. For each item it gives the rows of
// x1, y1, x2, y2, score of two boxes at one place, and their labels in int64.
class TwoInputBackend : public Backend {
 public:
  [[nodiscard]] std::vector<int64_t> input_shape() const override { return {1, 3, 16, 16}; }
  [[nodiscard]] std::vector<TensorInfo> declared_inputs() const override {
    return {{"sizes", TensorType::kInt64, {1, 2}}, {"pixels", TensorType::kFloat16, input_shape()}};
  }
  std::vector<Tensor> run(const Tensor& input) override { return run_inputs({&input, 1}); }
  std::vector<Tensor> run_inputs(std::span<const Tensor> inputs) override {
    EXPECT_EQ(inputs[0].type, TensorType::kInt64);
    EXPECT_EQ(inputs[1].type, TensorType::kFloat16);
    EXPECT_EQ(inputs[1].name, "pixels");
    const std::vector<Tensor> floats = as_floats(inputs);
    widths.push_back(floats[0].values[0]);
    const float score = floats[1].values[0] / 256;
    return {Tensor::from("boxes", {1, 2, 5}, {4, 4, 12, 12, score / 2, 4, 4, 12, 12, score})
                .as(TensorType::kFloat16),
            Tensor::from("labels", {1, 2}, {7, 7}).as(TensorType::kInt64)};
  }

  std::vector<float> widths;
};

// Its one keypoint is at the box's centre, and holds the score as its confidence.
class PointHead : public Head {
 public:
  [[nodiscard]] InputMaker maker_of(const TensorInfo& input) const override {
    if (input.name != "sizes") return {};
    return [](std::span<const View> views, size_t /*batch*/) {
      const PixelRect& source = views[0].source;
      return Tensor::from("", {1, 2},
                          {static_cast<float>(source.width), static_cast<float>(source.height)});
    };
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    Candidates found{.overlap = overlap};
    for (size_t i = 0; i < 2; ++i) {
      const float* v = &outputs.tensors[0].values[5 * i];
      found.boxes.push_back(
          {{v[0], v[1], v[2], v[3]}, v[4], static_cast<int>(outputs.tensors[1].values[i])});
    }
    found.add_shapes = [boxes = found.boxes](std::span<const uint32_t> kept, const View& view,
                                             ImageSize /*image*/, Table& rows) {
      for (const uint32_t i : kept) {
        const auto centre = view.image_from_input({8, 8, 8, 8});
        const std::vector<double> pose = {centre[0], centre[1], boxes[i].score};
        rows.keypoints.emplace_back(rows.arena.copy<double>(pose));
      }
    };
    return found;
  }

  ShapeOverlap overlap;
};

Table rows_found(const std::shared_ptr<Backend>& backend, const Image& image, Settings settings,
                 const ShapeOverlap& overlap = {}) {
  settings.emplace("preset", "yolox");
  DetectorConfig config = make_config(settings, backend->input_shape());
  const auto head = std::make_shared<PointHead>();
  head->overlap = overlap;
  config.head = head;
  Table rows;
  Pipeline(backend, config, 2)
      .run({.count = 1,
            .name = [](size_t) { return "the image"; },
            .load = [&](size_t, Image&) { return image.view(); },
            .deliver = [&](size_t, Table found, size_t) { rows = std::move(found); }});
  return rows;
}

TEST(Head, FeedsASecondInputAndReadsOutputsOfAnyType) {
  const auto backend = std::make_shared<TwoInputBackend>();
  const Table rows = rows_found(backend, Image({32, 32}, 128), {});
  EXPECT_THAT(backend->widths, ElementsAre(32));
  EXPECT_THAT(boxes_of(rows), ElementsAre(Detection{{8, 8, 24, 24}, 0.5, 7}));
  EXPECT_THAT(rows.pose(0), ElementsAre(16, 16, 0.5));
}

TEST(Head, MayGiveNmsAnOverlapOfItsOwn) {
  const auto apart = [](uint32_t, uint32_t) { return 0.0; };
  EXPECT_EQ(rows_found(std::make_shared<TwoInputBackend>(), Image({16, 16}, 9), {}, apart).size(),
            2);
}

TEST(Head, ItsShapesFollowTheirBoxesThroughTilesChipsAndVoting) {
  Image image({96, 64});
  for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = 20 + i * 37 % 211;
  for (const Settings& settings :
       std::vector<Settings>{{{"tile", 32}, {"tile_overlap", 0.7}},
                             {{"tile", 32}, {"mirror", true}, {"flip_keypoints", 0}},
                             {{"sniper", {96, 48}}, {"chip_size", 16}, {"chip_stride", 12}}}) {
    const Table rows = rows_found(std::make_shared<TwoInputBackend>(), image, settings);
    ASSERT_GT(rows.size(), 5);
    for (size_t row = 0; row < rows.size(); ++row) {
      EXPECT_LE(rows.pose(row)[2], rows.score[row]);  // It may be that of an uncut match.
      EXPECT_GT(rows.pose(row)[0], rows.box[row][0]);
      EXPECT_LT(rows.pose(row)[0], rows.box[row][2]);
    }
  }
}

TEST(Head, AnInputThatThePresetCannotMakeIsRefusedAtOnce) {
  EXPECT_THAT(
      error_of([] { Detector(std::make_shared<TwoInputBackend>(), {{"preset", "yolox"}}); }),
      HasSubstr("\"sizes\" [1, 2] beside the image"));
}

TEST(Tensor, EveryFiniteHalfSurvivesTheRoundTripAndFloatsRoundToTheNearest) {
  std::vector<uint16_t> bits;
  for (uint32_t value = 0; value < 0x10000; ++value) {
    if ((value & 0x7C00) != 0x7C00) bits.push_back(value);
  }
  bits.push_back(0x3C00);  // So that the count fills no vector.
  const Tensor halves = tensor_over({"", TensorType::kFloat16}, std::as_bytes(std::span(bits)), {});
  for_each_instruction_set([&] {
    const Tensor floats = halves.as(TensorType::kFloat32);
    EXPECT_EQ(floats.values.back(), 1);
    EXPECT_EQ(floats.values[1], std::ldexp(1.0F, -24));
    const Tensor back = floats.as(TensorType::kFloat16);
    EXPECT_TRUE(std::ranges::equal(back.bytes, halves.bytes));
    const Tensor rounded = Tensor::from("", {2}, {2048.9F, 2049.1F}).as(TensorType::kFloat16);
    const Tensor wide = rounded.as(TensorType::kFloat32);
    EXPECT_THAT(wide.values, ElementsAre(2048, 2050));
  });
}

TEST(Tensor, AnIntegerTypeRefusesWhatItCannotHold) {
  const auto convert = [](float value, TensorType type) {
    return Tensor::from("x", {1}, {value}).as(type).as(TensorType::kFloat32).values[0];
  };
  EXPECT_EQ(convert(255, TensorType::kUint8), 255);
  EXPECT_EQ(convert(-128, TensorType::kInt8), -128);
  for (const float value : {0.5F, -1.0F, 256.0F, NAN})
    EXPECT_THAT(error_of([&] { convert(value, TensorType::kUint8); }), HasSubstr("must be uint8"));
  EXPECT_THAT(error_of([&] { convert(0x1p63F, TensorType::kInt64); }), HasSubstr("int64"));
  EXPECT_THAT(error_of([&] { convert(2, TensorType::kBool); }), HasSubstr("bool"));
}

}  // namespace
}  // namespace boresight::detail

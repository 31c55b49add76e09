#include "boresight/quantize/quantize.h"

#include <algorithm>

#include "boresight/core/testing.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/quantize/pace.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

// Calibration images are darker than this, and those to score are brighter.
constexpr int kBright = 100;

// A "file" has a letter for each layer: q for int8, f for float.
class FakeModel : public Backend {
 public:
  FakeModel(std::string_view file, int hidden_limit) : file_(file), hidden_limit_(hidden_limit) {}

  [[nodiscard]] std::vector<int64_t> input_shape() const override { return {1, 3, 32, 32}; }

  // Layer 5 ruins every image. Too many int8 layers ruin only those that the search never sees.
  std::vector<Tensor> run(const Tensor& input) override {
    const bool hidden =
        input.values[0] >= kBright && std::ranges::count(file_, 'q') > hidden_limit_;
    const float x = file_[5] == 'q' || hidden ? 26 : 8;
    return {Tensor::from("output", {1, 1, 6}, {x, 8, 10, 10, 0.9F, 1})};
  }

 private:
  std::string file_;
  int hidden_limit_;
};

struct FakeQuantizer : Quantizer {
  FakeQuantizer(int hidden_limit, std::vector<float>& seen) : limit(hidden_limit), shades(seen) {}

  std::shared_ptr<Backend> original() override { return open(std::string(16, 'f')); }
  uint64_t original_bytes() override { return 64; }
  Choices calibrate(std::span<const NetworkBatch> batches) override {
    for (const NetworkBatch& batch : batches) shades.push_back(batch.inputs[0].values[0]);
    Choices choices{{"only"}};
    for (int i = 0; i < 16; ++i) choices.layers.push_back({str("layer{}", i), weights});
    return choices;
  }
  std::string build(const Int8Recipe& recipe) override {
    std::string file;
    for (const Precision layer : recipe.layers) file += layer == Precision::kInt8 ? 'q' : 'f';
    return file;
  }
  std::shared_ptr<Backend> open(std::string_view file) override {
    return std::make_shared<FakeModel>(file, limit);
  }

  int64_t weights = 1;  // Of each layer.
  int limit;
  std::vector<float>& shades;
};

class Quantize : public testing::Test {
 protected:
  Quantize() {
    for (const int shade : {10, 20, 30}) add_image(str("calibrate/{}.png", shade), shade);
    add_image("images/a.png", kBright);
    options = {.model = folder.write("model.onnx", "float"),
               .out = folder.path() / "int8.onnx",
               .detector = {{"preset", "yolox"}, {"boxes", "decoded"}},
               .calibrate = folder.path() / "calibrate",
               .images = folder.path() / "images",
               .ground_truth = folder.write("gt.json", R"({"categories": [{"id": 1, "name": "a"}],
                   "images": [{"id": 1, "file_name": "a.png", "width": 32, "height": 32}],
                   "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "iscrowd": 0,
                                    "bbox": [3, 3, 10, 10], "area": 100}]})"),
               .threads = 1};
  }

  void add_image(const std::string& name, int shade) const {
    (void)folder.write(name, encode_png(Image({32, 32}, shade)));
  }
  QuantizeReport run(int hidden_limit = 16) {
    return quantize(
        [&](const Target&) {
          auto made = std::make_unique<FakeQuantizer>(hidden_limit, shades);
          made->weights = weights;
          return made;
        },
        options);
  }
  std::string error() {
    return error_of([&] { run(); });
  }

  TemporaryFolder folder;
  QuantizeOptions options;
  int64_t weights = 1;
  std::vector<float> shades;
};

TEST_F(Quantize, WritesTheFirstCandidateIfItFits) {
  const QuantizeReport report = run();
  EXPECT_TRUE(report.passed);
  EXPECT_EQ(read_file(options.out), "qqqqqfqqqqqqqqqq");
  EXPECT_THAT(report.float_layers, testing::ElementsAre("layer5"));
  EXPECT_THAT(report.table(), HasSubstr("Scored 1 of 4 candidates"));
}

TEST_F(Quantize, FallsBackWhenTheScoredImagesShowALossThatTheSearchCouldNotSee) {
  const QuantizeReport report = run(8);
  EXPECT_TRUE(report.passed);
  EXPECT_GT(report.chosen, 0);
  EXPECT_EQ(report.scored(), report.chosen + 1);
  EXPECT_LE(std::ranges::count(read_file(options.out), 'q'), 8);
  EXPECT_NEAR(*report.candidates[0].drop, 1, 1e-9);
  EXPECT_EQ(report.candidates[report.chosen].drop, 0);
}

TEST_F(Quantize, GivesUpAfterThreeFallbacksAndKeepsTheOldOutput) {
  write_file(options.out, "old");
  const QuantizeReport report = run(0);
  EXPECT_FALSE(report.passed);
  EXPECT_EQ(report.scored(), 4);
  EXPECT_EQ(read_file(options.out), "old");
  EXPECT_THAT(report.failure(), HasSubstr("AP falls by 1.0000 at best, over 4 candidates"));
}

TEST_F(Quantize, WarnsThatNothingWasMeasuredWithoutGroundTruth) {
  options.images = options.ground_truth = "";
  const QuantizeReport report = run(0);
  EXPECT_EQ(report.scored(), 0);
  EXPECT_THAT(report.warnings, testing::Contains(HasSubstr("was not measured")));
  EXPECT_EQ(read_file(options.out), "qqqqqfqqqqqqqqqq");
}

TEST_F(Quantize, CalibratesOnPreprocessedImagesAndNeverOnAScoredOne) {
  add_image("calibrate/renamed.png", kBright);
  options.detector.emplace("mean", 1);
  const QuantizeReport report = run();
  EXPECT_THAT(shades, testing::UnorderedElementsAre(9, 19, 29));
  EXPECT_THAT(report.warnings, testing::Contains(HasSubstr("among those to score")));
  options.calibrate = options.images;
  EXPECT_THAT(error(), HasSubstr("every image is also among those to score"));
}

TEST_F(Quantize, ALargeModelTakesFewerTrialsAndStillFallsBack) {
  const size_t thorough = run(8).trials;
  weights = 1'000'000;
  const QuantizeReport report = run(8);
  EXPECT_LT(report.trials, thorough);
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(report.float_layers, testing::Contains("layer5"));
  EXPECT_EQ(report.candidates[report.chosen].disagreement, 0);
}

TEST_F(Quantize, OutOfTimeItStillScoresWhatItHasAndSaysSo) {
  options.time_limit = 1e-9;
  const QuantizeReport report = run();
  EXPECT_EQ(report.trials, 2);
  EXPECT_FALSE(report.passed);
  EXPECT_FALSE(std::filesystem::exists(options.out));
  EXPECT_THAT(report.warnings, testing::Contains(HasSubstr("cut the search short")));
  EXPECT_THAT(report.warnings, testing::Contains(HasSubstr("over `time_limit`")));
  options.time_limit = 0;
  EXPECT_THAT(error(), HasSubstr("seconds above 0"));
}

TEST(Pace, EstimatesWhatIsLeftAndKeepsTheReserve) {
  double now = 1000;
  std::vector<std::string> lines;
  Pace pace([&](const std::string& line) { lines.push_back(line); }, 600, [&] { return now; });
  pace.reserve(60);
  pace.expect(13);
  now += 10;
  pace.count(1, 9);
  pace.end_trial(0, "a");
  EXPECT_DOUBLE_EQ(pace.trials_left(), 53);
  now += 500;
  pace.count(2, 9);
  pace.end_trial(500, "b");
  EXPECT_THAT(lines, testing::ElementsAre("Trial 1: a; about 3 min left", "  2 of 9 images",
                                          "Trial 2: b; about 90 s left"));
  EXPECT_TRUE(pace.has_reserve());
  now += 31;
  EXPECT_FALSE(pace.has_reserve());
}

TEST_F(Quantize, DrawsTheSameFewImagesEachTime) {
  const auto draw = [&] { return choose_calibration_images(options.calibrate, 2, {}).images; };
  ASSERT_EQ(draw().size(), 2);
  EXPECT_EQ(draw()[1].pixels, draw()[1].pixels);
  EXPECT_NE(draw()[0].pixels, draw()[1].pixels);
}

TEST_F(Quantize, RefusesAFloatModelThatGivesNothingToCompareWith) {
  options.detector.emplace("min_score", 0.95);
  EXPECT_THAT(error(), HasSubstr("finds nothing in 3 images"));
}

TEST_F(Quantize, RefusesToOverwriteTheInputUnderAnyName) {
  std::filesystem::create_symlink(options.model, options.out);
  EXPECT_THAT(error(), HasSubstr("would overwrite"));
  EXPECT_EQ(read_file(options.model), "float");
}

TEST(Target, FollowsFromTheFilesAndListsTheSupportedPairs) {
  const TemporaryFolder folder;
  const auto onnx = folder.write("a.onnx", "");
  EXPECT_EQ(choose_target({}, onnx, "b.onnx").backend, "onnxruntime");
  EXPECT_EQ(choose_target({}, onnx, "b.mnn").device, "arm");
  EXPECT_EQ(choose_target({}, {}, "b.pt").backend, "torch");
  for (const Target& asked :
       {Target{"onnxruntime", "arm"}, {"mnn", "cpu"}, {"", "gpu"}, {"x", ""}}) {
    EXPECT_THAT(error_of([&] { (void)choose_target(asked, onnx, "b.onnx"); }),
                HasSubstr("pairs are onnxruntime on cpu, mnn on arm, torch on cpu"));
  }
  EXPECT_THAT(error_of([&] { (void)choose_target({"", "arm"}, onnx, "b.onnx"); }),
              HasSubstr("must end in .mnn"));
}

TEST(Cpu, KeepsTheFeaturesThatMatterToInt8) {
  const Cpu x86 = parse_cpu("model\t: 2\nmodel name\t: Some CPU\nflags\t: fpu avx2 avx512_vnni\n");
  EXPECT_EQ(x86.name, "Some CPU");
  EXPECT_THAT(x86.features, testing::ElementsAre("avx2", "avx512_vnni"));
  EXPECT_THAT(parse_cpu("Features\t: fp asimd asimddp\n").features,
              testing::ElementsAre("asimd", "asimddp"));
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/loader/loader.h"

#include <cstring>
#include <fstream>

#include "boresight/core/random.h"
#include "boresight/core/testing.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/loader/dataset.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

// One video of 11 frames of noise, each a key frame.
class LoaderTest : public testing::Test {
 protected:
  LoaderTest() {
    Random random(1);
    std::string list;
    for (int frame = 1; frame <= 11; ++frame) {
      Image image({20, 14});
      for (uint8_t& value : image.pixels) value = random.below(256);
      put(str("rgb-images/A/v/{:05}.jpg", frame), encode_jpeg(image));
      put(str("labels/A/v/{:05}.txt", frame), "1 2 3 15 12\n");
      list += str("labels/A/v/{:05}.txt\n", frame);
    }
    put("trainlist.txt", list);
    put("testlist.txt", list);
  }

  // Unlike folder.write(), this does not wait for the disk.
  void put(const std::string& name, std::string_view bytes) const {
    create_directories((folder.path() / name).parent_path());
    std::ofstream(folder.path() / name) << bytes;
  }

  [[nodiscard]] ClipDataset clips(std::string_view split) const {
    return {"ucf24", folder.path(), split, {.clip_length = 3, .size = {9, 7}}};
  }

  // Each clip's id and pixels.
  static std::vector<std::string> drain(ClipBatches batches, const ClipDataset& from) {
    std::vector<std::string> found;
    while (const auto batch = batches.next()) {
      const char* pixels = static_cast<const char*>(batch->pixels.get());
      for (const ClipTarget& target : batch->targets) {
        found.push_back(target.frame_id.str() + std::string(pixels, from.clip_bytes()));
        pixels += from.clip_bytes();
      }
    }
    return found;
  }

  TemporaryFolder folder;
};

TEST_F(LoaderTest, BatchesAreTheSamplersDrawsAtAnyThreadCountAndFromAnyStart) {
  for (const bool training : {true, false}) {
    const ClipDataset data = clips(training ? "train" : "test");
    const Sampler sampler = training ? Sampler::training(11, {.seed = 3}) : Sampler::evaluation(11);
    std::vector<std::string> expected;
    std::vector<float> pixels(data.clip_bytes() / sizeof(float));
    for (const Draw& draw : sampler.draws(2)) {
      const std::string id = data.read(draw.index, draw.seed, pixels.data()).frame_id.str();
      expected.push_back(id +
                         std::string(reinterpret_cast<char*>(pixels.data()), data.clip_bytes()));
    }
    for (const int threads : {1, 3, 8}) {
      const Loader loader(data, sampler, {.batch_size = 4, .threads = threads});
      ASSERT_EQ(loader.size(), 3);
      for (int start = 0; start <= 3; ++start) {
        EXPECT_TRUE(drain(loader.epoch(2, start), data) ==
                    std::vector(expected.begin() + std::min(4 * start, 11), expected.end()));
      }
    }
  }
}

// Sample i is two bytes, i and i squared.
class Squares : public Dataset, public SampleReader {
 public:
  [[nodiscard]] size_t size() const override { return 5; }
  [[nodiscard]] Traits traits() const override { return {"square", {2}, PixelType::kUint8}; }
  [[nodiscard]] Id id(size_t index) const override { return index; }
  [[nodiscard]] std::vector<std::unique_ptr<SampleReader>> readers(
      size_t count, const std::atomic<bool>* /*cancelled*/) const override {
    std::vector<std::unique_ptr<SampleReader>> all(count);
    for (auto& reader : all) reader = std::make_unique<Squares>();
    return all;
  }
  ClipTarget read(const Visit& visit, void* pixels) override {
    const size_t index = visit.index;
    static_cast<uint8_t*>(pixels)[0] = index;
    static_cast<uint8_t*>(pixels)[1] = index * index;
    return {id(index)};
  }
};

TEST(Loader, TakesAnyDataset) {
  const Loader loader(std::make_shared<Squares>(), Sampler::evaluation(5), {.batch_size = 3});
  const auto batch = loader.epoch(0, 1).next();
  ASSERT_EQ(batch->targets.size(), 2);
  EXPECT_EQ(batch->targets[1].frame_id, Id(4));
  const auto* const bytes = static_cast<const uint8_t*>(batch->pixels.get());
  EXPECT_THAT(std::vector(bytes, bytes + 4), testing::ElementsAre(3, 9, 4, 16));
}

TEST_F(LoaderTest, HoldsNoMoreBatchesThanItPrefetches) {
  const ClipDataset data = clips("train");
  int held = 0;
  int most = 0;
  const auto allocate = [&](size_t count) {
    most = std::max(most, ++held);
    return std::shared_ptr<void>(new char[count * data.clip_bytes()], [&](void* memory) {
      delete[] static_cast<char*>(memory);
      --held;
    });
  };
  const Loader loader(data, Sampler::training(11),
                      {.threads = 4, .prefetch = 3, .allocate = allocate});
  EXPECT_EQ(drain(loader.epoch(0), data).size(), 11);
  EXPECT_EQ(most, 3 + 1);
  for (int round = 0; round < 50; ++round) {  // Leaving early, with the threads at any point.
    ClipBatches batches = loader.epoch(round);
    for (int taken = 0; taken < round % 3; ++taken) ASSERT_TRUE(batches.next());
  }
  EXPECT_EQ(held, 0);
}

TEST_F(LoaderTest, ABatchOutlivesItsLoader) {
  const ClipDataset data = clips("test");
  const auto batch = Loader(data, Sampler::evaluation(11)).epoch(0).next();
  std::vector<float> expected(data.clip_bytes() / sizeof(float));
  data.read(0, 0, expected.data());
  EXPECT_EQ(std::memcmp(batch->pixels.get(), expected.data(), data.clip_bytes()), 0);
}

TEST_F(LoaderTest, ADamagedFrameFailsItsOwnBatchOrIsSkipped) {
  const ClipDataset data = clips("test");
  std::vector<std::string> expected = drain(Loader(data, Sampler::evaluation(11)).epoch(0), data);
  put("rgb-images/A/v/00006.jpg", "\xFF\xD8");

  ClipBatches batches =
      Loader(data, Sampler::evaluation(11), {.batch_size = 5, .threads = 4}).epoch(0);
  EXPECT_TRUE(batches.next());
  EXPECT_THAT(error_of([&] { std::ignore = batches.next(); }), HasSubstr("00006.jpg"));

  const LoaderOptions skipping = {.batch_size = 5, .threads = 4, .skip_damaged = true};
  expected.erase(expected.begin() + 5, expected.begin() + 8);
  EXPECT_TRUE(drain(Loader(data, Sampler::evaluation(11), skipping).epoch(0), data) == expected);
  EXPECT_EQ(drain(Loader(data, Sampler::training(11), skipping).epoch(0), data).size(), 11);
}

}  // namespace
}  // namespace boresight::detail

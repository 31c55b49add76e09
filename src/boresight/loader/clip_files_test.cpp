#include "boresight/loader/clip_files.h"

#include "boresight/core/testing.h"
#include "boresight/core/text.h"
#include "boresight/loader/loader.h"
#include "boresight/video/video_writer.h"

namespace boresight::detail {
namespace {

constexpr int kFilms = 3;
constexpr int kFilmLength = 10;

int shade_of(int film, int frame) { return 20 + 70 * film + 6 * frame; }

// Every frame of three grey videos is a key frame.
std::shared_ptr<ClipIndex> grey_clips(const std::filesystem::path& root, size_t indexed_frames) {
  const auto index = std::make_shared<ClipIndex>();
  index->root = root;
  index->options = {
      .clip_length = 2, .size = {1, 1}, .pixel_type = PixelType::kUint8, .augment = false};
  for (uint32_t film = 0; film < kFilms; ++film) {
    index->videos.push_back({str("v{}", film)});
    VideoWriter writer(root / str("v{}.mp4", film), {.size = {16, 16}});
    for (int frame = 1; frame <= kFilmLength; ++frame) {
      writer.add(Image({16, 16}, shade_of(film, frame)), frame / 25.0);
      const Id id = str("{}_{}", film, frame);
      index->keys.push_back({index->annotations.intern_image(id), film, frame});
    }
    writer.finish();
  }
  const auto accept = [](uint32_t /*video*/, const VideoFacts& /*facts*/) { return VideoFit(); };
  attach_video_files(*index, list_video_files(*index), accept, indexed_frames);
  index->rows = rows_by_image(index->annotations);
  return index;
}

TEST(ClipFiles, VideosPastTheLimitOnIndexesAreReadAllTheSame) {
  const TemporaryFolder folder;
  const auto index = grey_clips(folder.path(), 200);
  const auto is_indexed = [](const ClipVideo& video) { return video.indexed != nullptr; };
  EXPECT_EQ(std::ranges::count_if(index->videos, is_indexed), 1);
  EXPECT_THAT(index->warnings, testing::ElementsAre(testing::HasSubstr("which is slow")));

  const Loader loader(index, Sampler::evaluation(index->size()), {.batch_size = 1, .threads = 3});
  ClipBatches batches = loader.epoch(0);
  for (const KeyFrame& key : index->keys) {
    const std::optional<ClipBatch> batch = batches.next();
    ASSERT_TRUE(batch);
    const auto* const red = static_cast<const uint8_t*>(batch->pixels.get());
    EXPECT_NEAR(red[0], shade_of(key.video, std::max(key.frame - 1, 1)), 2);
    EXPECT_NEAR(red[1], shade_of(key.video, key.frame), 2);
  }
}

}  // namespace
}  // namespace boresight::detail

#include "boresight/video/video.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "boresight/core/testing.h"
#include "boresight/image/codec.h"
#include "boresight/video/video_frames.h"
#include "boresight/video/video_writer.h"

namespace boresight::detail {
namespace {

using testing::HasSubstr;

constexpr size_t kFrames = 130;  // The writer's key frames are 120 apart.

// An odd size, and a shade of grey that tells the frame.
Image numbered_frame(size_t frame) {
  return Image({33, 17}, static_cast<uint8_t>(30 + frame * 37 % 190));
}
double time_of_frame(size_t frame) { return static_cast<double>(frame * frame) / 100; }

std::filesystem::path write_film(const std::filesystem::path& path) {
  VideoWriter writer(path, {.size = {33, 17}});
  for (size_t i = 0; i < kFrames; ++i) writer.add(numbered_frame(i), time_of_frame(i));
  writer.finish();
  return path;
}

TEST(Video, ReadsWhatWasWrittenInAnyOrder) {
  const TemporaryFolder folder;
  const Video video(write_film(folder.path() / "a.mp4"), {.threads = 2});
  ASSERT_EQ(video.size(), kFrames);
  EXPECT_EQ(video.frame_size(), (ImageSize{34, 18}));
  const std::vector<Image> frames(video.begin(), video.end());
  std::vector<size_t> order(kFrames);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(1));
  const Video copy = video;  // NOLINT(performance-unnecessary-copy-initialization)
  for (const size_t i : order) {
    EXPECT_NEAR(video.times()[i], time_of_frame(i), 1e-9);
    EXPECT_NEAR(frames[i].pixels.back(), numbered_frame(i).pixels.back(), 6) << i;
    EXPECT_EQ(copy[i].pixels, frames[i].pixels) << i;
    if (i % 20 == 0) copy.close();
  }
  EXPECT_THAT(error_of([&] { return video[kFrames]; }),
              HasSubstr("a.mp4: frame 130 is past the end"));
}

TEST(Video, AnUnfinishedFileLeavesNothingBehind) {
  const TemporaryFolder folder;
  VideoWriter(folder.path() / "a.mp4", {.size = {33, 17}}).add(numbered_frame(0), 0);
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST(Video, DamageAnywhereGivesFramesOrAnErrorThatNamesTheFile) {
  const TemporaryFolder folder;
  const std::string sound = read_file(write_film(folder.path() / "a.mp4"));
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    std::string damaged = sound;
    for (int i = 0; i < 4; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    const std::string error = error_of([&] {
      const Video video(folder.write("b.mp4", damaged), {.threads = 1, .skip_unreadable = true});
      for (const size_t i : {video.size() - 1, video.size() / 2}) (void)video[i];
    });
    EXPECT_THAT(error, testing::AnyOf(HasSubstr("b.mp4: "), HasSubstr("nothing was thrown")));
  }
}

TEST(FrameSource, AFolderAndAVideoGiveTheSameFrames) {
  const TemporaryFolder folder;
  VideoFrames video(write_film(folder.path() / "a.mp4"), {});
  const auto pictures =
      picture_frames(3, [&](size_t i) { return folder.path() / (std::to_string(i) + ".png"); });
  Image frame;
  Image picture;
  video.read(2, frame);
  write_file(folder.path() / "2.png", encode_png(frame));
  pictures->read(2, picture);
  EXPECT_EQ(picture.pixels, frame.pixels);
  EXPECT_THAT(error_of([&] { pictures->read(1, picture); }), HasSubstr(pictures->name(1)));
}

}  // namespace
}  // namespace boresight::detail

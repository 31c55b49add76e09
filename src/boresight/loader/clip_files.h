// Pairing a clip dataset's videos with video files.
#pragma once

#include <functional>

#include "boresight/loader/clip_index.h"

namespace boresight::detail {

/// One message for each kind of finding, however many videos it concerns.
class VideoFindings {
 public:
  /// `text` is about one video, and names it. The first of its `kind` is kept.
  void add(std::vector<std::string>& messages, std::string_view kind, const std::string& text);

 private:
  struct Found {
    size_t place;
    std::string first;
    size_t count = 0;
  };
  std::map<std::string, Found, std::less<>> kinds_;
};

/// What comparing a video with its annotations found. Each text is empty, or a sentence without the
/// video's name.
struct VideoFit {
  std::string refusal;
  std::string warning;
  std::string note;
};

/// Sets the clock and the length of `index.videos[video]`. It is called from several threads.
using FitVideo = std::function<VideoFit(uint32_t video, const VideoFacts& facts)>;

/// Of all the frame indexes that a dataset keeps, at 16 bytes a frame: 1 GiB.
inline constexpr size_t kMostIndexedFrames = size_t{1} << 26;

/// The video files in the `videos` option's folder, or else under the root.
[[nodiscard]] std::vector<std::filesystem::path> list_video_files(const ClipIndex& index);

/// Gives each video its file, which is read once and fitted. Refuses videos that are missing or do
/// not fit, or with `skip_unusable` removes them and their key frames. No file is left open.
void attach_video_files(ClipIndex& index, const std::vector<std::filesystem::path>& files,
                        const FitVideo& fit, size_t most_indexed_frames = kMostIndexedFrames);

}  // namespace boresight::detail

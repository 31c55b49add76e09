// One video of a clip dataset: where its frames are, and which of them a frame number means.
#pragma once

#include <map>
#include <span>

#include "boresight/video/video_frames.h"

namespace boresight::detail {

/// A frame number is the annotations' own, and counts from 1.
struct ClipVideo {
  std::string name;

  // A folder of frames. AVA lists six million, so their paths are kept as a pattern.
  std::string path_start;  ///< Then the picture's number, from 1 and padded with zeros,
  size_t digits = 5;
  std::string path_end;                    ///< and then this.
  std::map<int, std::string> other_paths;  ///< Of the pictures that break the pattern.
  int pictures = INT32_MAX;
  double pictures_per_second = 0;  ///< Needed with `step`.

  // Or a video file.
  std::filesystem::path file;
  std::shared_ptr<const VideoFrames> indexed;  ///< Only ever copied. If null, it is indexed again.
  std::string problem;                         ///< Why it cannot be read, if so.

  /// If not 0, frame number n means the frame on screen at `first_time + (n - 1) * step` seconds.
  /// Otherwise it means the nth frame. Either way, the last stands in for any later one.
  double step = 0;
  double first_time = 0;
  /// The highest frame number, or 0 if it is unknown.
  int length = 0;

  [[nodiscard]] std::string path(int picture) const;
};

/// A ClipVideo that one thread is reading, with a decoder of its own. `video` must outlive it.
class OpenVideo {
 public:
  /// Throws the video's `problem`, if it has one.
  explicit OpenVideo(const ClipVideo& video);

  [[nodiscard]] const ClipVideo& video() const { return video_; }
  [[nodiscard]] FrameSource& frames() const { return *frames_; }
  /// The place in frames() that a frame number means.
  [[nodiscard]] size_t place_of(int number) const;

 private:
  const ClipVideo& video_;
  std::unique_ptr<FrameSource> frames_;
  std::span<const double> times_;  // Of a video file's frames.
};

}  // namespace boresight::detail

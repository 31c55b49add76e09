#include "boresight/loader/clip_video.h"

#include <algorithm>

#include "boresight/core/text.h"

namespace boresight::detail {

std::string ClipVideo::path(int picture) const {
  const auto other = other_paths.find(picture);
  if (other != other_paths.end()) return other->second;
  return str("{}{:0{}}{}", path_start, picture, digits, path_end);
}

OpenVideo::OpenVideo(const ClipVideo& video) : video_(video) {
  if (!video.problem.empty()) fail("{}", video.problem);
  if (video.file.empty()) {
    frames_ = picture_frames(
        video.pictures, [&video](size_t place) { return video.path(static_cast<int>(place) + 1); });
    return;
  }
  auto frames = video.indexed ? std::make_unique<VideoFrames>(*video.indexed)
                              : std::make_unique<VideoFrames>(video.file, VideoOptions{1});
  times_ = frames->facts().times;
  frames_ = std::move(frames);
}

size_t OpenVideo::place_of(int number) const {
  size_t shown = number;  // Frames so far.
  if (video_.step > 0) {
    // As when FFmpeg changes a frame rate, a frame counts from the step nearest to its time. The
    // margin keeps one that is halfway for the next step, though files round times to milliseconds.
    constexpr double kMargin = 0.001;
    const double time =
        video_.first_time + (number - 0.5) * video_.step - std::min(kMargin, video_.step / 4);
    shown = times_.empty() ? static_cast<size_t>(time * video_.pictures_per_second) + 1
                           : std::ranges::upper_bound(times_, time) - times_.begin();
  }
  return std::clamp<size_t>(shown, 1, frames_->size()) - 1;
}

}  // namespace boresight::detail

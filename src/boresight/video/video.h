// The frames of a video file, through FFmpeg's libraries, which are loaded on first use.
#pragma once

#include <cstddef>
#include <filesystem>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "boresight/image/image.h"

namespace boresight {

namespace detail {
class VideoFrames;
}

struct VideoOptions {
  int threads = 0;  ///< For decoding. 0 means all CPUs. No pixel depends on it.
  /// A file that is cut short, or has lost a part, then opens with the frames that are left.
  bool skip_unreadable = false;
};

/// Frames count from 0, in the order in which they are shown, and are RGB with the file's colour
/// range and rotation applied. A frame is the same however it is reached; rising order is fastest.
///
/// Reads from several threads take turns. A copy is cheap and has a decoder of its own, so copies
/// read in parallel. A Video stays usable in a forked child.
class Video {
 public:
  class Iterator;

  /// Reads through the file once, to count its frames. Only local files are opened. Throws
  /// FileError; InvalidInput for a file that is no video or has lost frames; or Error, naming what
  /// to install, without FFmpeg.
  explicit Video(const std::filesystem::path& path, const VideoOptions& options = {});
  Video(const Video& other);
  Video& operator=(const Video& other);
  ~Video();

  [[nodiscard]] const std::filesystem::path& path() const;
  /// The number of frames that decoding gives, whatever the header says.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] ImageSize frame_size() const;
  /// When each frame is shown, in seconds on a player's clock.
  [[nodiscard]] std::span<const double> times() const;
  /// Frames a second, on average.
  [[nodiscard]] double frame_rate() const;
  /// What was chosen, assumed or passed over.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// Throws InvalidInput, naming the file and the frame, if it is damaged or past the end.
  [[nodiscard]] Image operator[](size_t frame) const;
  /// Likewise, reusing the memory of `out`.
  void read(size_t frame, Image& out) const;
  /// Frees the decoder and the file's descriptor. A later read opens them again.
  void close() const;

  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] Iterator end() const;

 private:
  std::unique_ptr<detail::VideoFrames> frames_;
};

class Video::Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Image;
  using difference_type = std::ptrdiff_t;

  Iterator() = default;
  Iterator(const Video& video, size_t frame) : video_(&video), frame_(frame) {}

  [[nodiscard]] Image operator*() const { return (*video_)[frame_]; }
  Iterator& operator++() { return ++frame_, *this; }
  Iterator operator++(int) { return {*video_, frame_++}; }
  bool operator==(const Iterator&) const = default;

 private:
  const Video* video_ = nullptr;
  size_t frame_ = 0;
};

}  // namespace boresight

// Writing a video that common players and browsers open.
#pragma once

#include <filesystem>
#include <memory>

#include "boresight/image/image.h"

namespace boresight::detail {

/// MP4 with H.264 in BT.709 4:2:0, or with MPEG-4 if FFmpeg was built without an H.264 encoder.
/// That needs even sides, so an odd one repeats its last pixel. The file appears whole, or not at
/// all. Failures throw Error, naming it.
class VideoWriter {
 public:
  struct Options {
    ImageSize size;
    double frame_rate = 25;  ///< On average. It gives the last frame its length.
    double pixel_aspect = 1;
    size_t threads = 1;
  };

  VideoWriter(const std::filesystem::path& path, const Options& options);
  ~VideoWriter();
  VideoWriter(const VideoWriter&) = delete;
  VideoWriter& operator=(const VideoWriter&) = delete;

  /// `time` is in seconds, and rises. The image must have the size that was given.
  void add(const ImageView& image, double time);
  void finish();

 private:
  class Encoder;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace boresight::detail

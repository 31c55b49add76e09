// What one pass over a video file tells: which packet gives which frame, and where decoding can
// start. Headers' counts and FFmpeg's seeking are both approximate, so neither is trusted.
#pragma once

#include <filesystem>
#include <vector>

#include "boresight/video/demuxer.h"
#include "boresight/video/video_facts.h"

namespace boresight::detail {

/// It holds nothing open, takes 16 bytes a frame, and is never changed once made.
struct VideoIndex : VideoFacts {
  static constexpr uint32_t kNoFrame = UINT32_MAX;

  /// Of the video stream, numbered in the order of decoding. A decoder is given the number in place
  /// of the packet's time, so each frame that comes out says which packet it came from.
  struct Packet {
    uint32_t size = 0;
    uint32_t frame = kNoFrame;
  };
  /// Decoding from `packet` on gives the frames from `frame` on.
  struct Key {
    uint32_t packet = 0;
    uint32_t frame = 0;
    int64_t position = 0;  ///< In the file.
    int64_t time = 0;      ///< To seek to.
  };

  std::filesystem::path file;  ///< Absolute, since it is opened again later.
  int stream = 0;
  FfmpegPtr<AVCodecParameters> parameters;
  std::string codec;  ///< FFmpeg's name for it.
  ImageSize stored_size;
  int orientation = 1;   ///< As in EXIF.
  bool decoded = false;  ///< The packets' times could not tell their frames, so decoding did.
  std::vector<Packet> packets;
  std::vector<Key> keys;  ///< The first is packet 0.

  [[nodiscard]] FfmpegPtr<AVCodecContext> open_decoder(size_t threads) const;
};

/// Throws as Video's constructor does.
[[nodiscard]] std::shared_ptr<const VideoIndex> index_video(const std::filesystem::path& path,
                                                            size_t threads, bool skip_unreadable);

}  // namespace boresight::detail

// An open decoder, and its place in a video.
#pragma once

#include <deque>
#include <optional>

#include "boresight/image/image.h"
#include "boresight/video/video_index.h"

namespace boresight::detail {

/// A `key` is a place in the index's keys: for a frame, that of the last one at or before it.
class FrameCursor {
 public:
  /// `index` must outlive it.
  FrameCursor(const VideoIndex& index, size_t threads);

  /// Whether going on from here is the shortest way to the frame.
  [[nodiscard]] bool leads_to(size_t frame, size_t key) const;
  void start_at(size_t key);
  /// Decodes on. False if the frame does not come, or comes from a damaged packet or after one.
  [[nodiscard]] bool reach(size_t frame, size_t key);
  /// The frame that was reached, as a viewer shows it.
  void convert(Image& out);

  /// Whether any sound frame, up to the one wanted, has come since start_at().
  [[nodiscard]] bool has_decoded() const { return has_decoded_; }
  /// Why reach() failed.
  [[nodiscard]] const char* problem() const;

 private:
  struct Decoded {
    size_t frame;
    size_t packet;
    FfmpegPtr<AVFrame> pixels;
  };

  void reopen();
  [[nodiscard]] bool find_packet(const VideoIndex::Key& key);
  [[nodiscard]] size_t last_frame_before(size_t packet) const;
  void step(size_t wanted);
  void feed(size_t wanted);
  void take(size_t wanted);
  /// Whether the packet now counts as damaged.
  bool blame(size_t packet);
  void decoder_failed(size_t wanted);

  const VideoIndex& index_;
  const Ffmpeg& av_ = ffmpeg();
  const bool threaded_;
  std::optional<Demuxer> demuxer_;
  FfmpegPtr<AVCodecContext> decoder_;
  FfmpegPtr<AVFrame> spare_;

  size_t first_frame_ = 0;  // Of the key that it started at.
  size_t next_packet_ = 0;
  bool packet_is_read_ = false;
  size_t next_frame_ = 0;
  std::deque<Decoded> held_;  // The frame that was reached, and a few after it.
  std::vector<size_t> damaged_packets_;
  bool has_decoded_ = false;
  bool draining_ = false;
  bool ended_ = true;
  bool file_changed_ = false;

  PixelLayout scaled_from_;
  FfmpegPtr<SwsContext> scaler_;
  std::vector<uint8_t> rgb_;
};

}  // namespace boresight::detail

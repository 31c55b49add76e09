// The packets of one local video file. FFmpeg reads through our descriptor, and can open nothing.
#pragma once

#include <exception>
#include <filesystem>

#include "boresight/core/file.h"
#include "boresight/video/ffmpeg.h"

namespace boresight::detail {

class Demuxer {
 public:
  /// Reads the header. Throws FileError, or InvalidInput for what is not a video file.
  explicit Demuxer(const std::filesystem::path& path);

  /// Decodes a little of each stream, to learn what the header leaves out.
  void inspect_streams();
  /// Reads the next packet that has data, of `stream` or of any. Returns FFmpeg's status.
  [[nodiscard]] int next(int stream = -1);
  /// Goes near a key frame, and usually not past `time`. False if it cannot.
  [[nodiscard]] bool seek(int stream, int64_t time);
  /// Spares reading the other streams.
  void keep_only(int stream);

  [[nodiscard]] AVPacket* packet() const { return packet_.get(); }
  [[nodiscard]] AVFormatContext* format() const { return format_.get(); }
  [[nodiscard]] std::span<AVStream*> streams() const;
  /// FFmpeg's name, such as "mov" or "matroska".
  [[nodiscard]] const std::string& container() const { return container_; }
  /// Whether the header describes all streams, and packets are found by the time they are shown at.
  [[nodiscard]] bool has_full_header() const {
    return container_ == "mov" || container_ == "matroska";
  }
  /// Whether the file is shorter than its header, or its index of `stream`, says.
  [[nodiscard]] bool is_cut_short(int stream) const;

 private:
  static int read_bytes(void* self, uint8_t* out, int count);
  static int64_t seek_bytes(void* self, int64_t offset, int whence);
  int checked(int status);

  File file_;
  const int64_t size_;
  const Ffmpeg& av_;
  int64_t offset_ = 0;        // Our own, since a forked child shares the descriptor's.
  std::exception_ptr error_;  // Of read_bytes, which must not throw through FFmpeg.
  std::string container_;
  FfmpegPtr<AVIOContext> io_;
  FfmpegPtr<AVFormatContext> format_;
  FfmpegPtr<AVPacket> packet_;
};

}  // namespace boresight::detail

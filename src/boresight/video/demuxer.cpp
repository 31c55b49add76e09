#include "boresight/video/demuxer.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/image/picture_file.h"

namespace boresight::detail {
namespace {

// Those that hold their frames themselves. Playlists, scripts and manifests name other files.
constexpr std::string_view kContainers[] = {
    "asf",       "av1", "avi", "dhav",     "dv",    "flv", "gif",         "h264",
    "hevc",      "ivf", "m4v", "matroska", "mjpeg", "mov", "mpeg",        "mpegts",
    "mpegvideo", "mxf", "nut", "obu",      "ogg",   "rm",  "yuv4mpegpipe"};

constexpr std::string_view kOnlyLocal = "Only local video files are opened";

// The length that a Matroska or an AVI file states in its first bytes. Otherwise 0, as in a file
// that was written to a pipe.
uint64_t stated_length(std::string_view start) {
  if (start.size() < 8) return 0;
  if (start.starts_with("RIFF")) {
    uint32_t length = 0;
    std::memcpy(&length, &start[4], sizeof length);
    return length == UINT32_MAX ? 0 : length + uint64_t{8};
  }
  // Two elements, each an id and a length: the first byte's leading zeros count further bytes.
  uint64_t at = 0;
  for (const std::string_view id : {"\x1A\x45\xDF\xA3", "\x18\x53\x80\x67"}) {
    if (at + 12 > start.size() || start.substr(at, 4) != id) return 0;
    at += 4;
    const int bytes = std::min(std::countl_zero(static_cast<uint8_t>(start[at])) + 1, 8);
    uint64_t length = 0;
    for (int i = 0; i < bytes; ++i) length = length << 8 | static_cast<uint8_t>(start[at++]);
    const uint64_t unknown = (uint64_t{1} << 7 * bytes) - 1;
    if ((length & unknown) == unknown) return 0;
    at += length & unknown;
  }
  return at;
}

std::filesystem::path local_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (is_regular_file(path, absent)) return path;
  if (exists(path, absent))
    fail("{}: this is a folder, a pipe or a device. {}.", printable(path.native()), kOnlyLocal);
  if (path.native().find("://") != std::string::npos)
    fail("{}: this is an address. {}; download it first.", printable(path.native()), kOnlyLocal);
  return path;  // Opening it gives the error.
}

}  // namespace

Demuxer::Demuxer(const std::filesystem::path& path)
    : file_(local_file(path), O_RDONLY),
      size_(static_cast<int64_t>(file_.size())),
      av_(ffmpeg()),
      packet_(owned(av_.av_packet_alloc())) {
  const std::string name = printable(path.native());
  if (size_ == 0) fail("{}: the file is empty. Replace it with a sound copy.", name);
  constexpr int kBufferBytes = 32 << 10;
  auto* const buffer = static_cast<uint8_t*>(av_.av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  io_ =
      owned(av_.avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));

  // Probing only looks at bytes. The suffix helps with streams that have no container.
  const std::string hint = has_picture_suffix(path) ? "" : "video" + path.extension().native();
  const AVInputFormat* demuxer = nullptr;
  if (checked(av_.av_probe_input_buffer2(io_.get(), &demuxer, hint.c_str(), nullptr, 0, 0)) >= 0)
    container_ = split(demuxer->*av_.demuxer_name, ',')[0];
  if (std::ranges::count(kContainers, container_) == 0) {
    fail("{}: this is not a video file{}. {}, such as MP4, MKV and AVI, and no playlists.", name,
         container_.empty() ? "" : str(" (FFmpeg takes it for {})", quote(container_)), kOnlyLocal);
  }

  AVFormatContext* format = owned(av_.avformat_alloc_context()).release();
  format->*av_.format_io = io_.get();
  FfmpegOptions options{{"protocol_whitelist", "none"}};
  const int status = av_.avformat_open_input(&format, "", demuxer, options.get());
  format_.reset(format);  // Null after a failure.
  if (checked(status) < 0) {
    fail(
        "{}: not even frame 0 can be read, as the video's header is damaged or missing ({}). "
        "Replace the file with a complete copy.",
        name, av_.reason(status));
  }
}

int Demuxer::read_bytes(void* self, uint8_t* out, int count) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if (demuxer.error_) return AVERROR_EXIT;
  if (demuxer.offset_ >= demuxer.size_) return AVERROR_EOF;
  count = static_cast<int>(std::min<int64_t>(count, demuxer.size_ - demuxer.offset_));
  try {
    check_interrupt();
    demuxer.file_.read_at(demuxer.offset_, std::span(reinterpret_cast<char*>(out), count));
  } catch (const std::exception&) {
    demuxer.error_ = std::current_exception();
    return AVERROR_EXIT;
  }
  demuxer.offset_ += count;
  return count;
}

int64_t Demuxer::seek_bytes(void* self, int64_t offset, int whence) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if ((whence & AVSEEK_SIZE) != 0) return demuxer.size_;
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.offset_ = offset;
}

int Demuxer::checked(int status) {
  if (error_) std::rethrow_exception(error_);
  return status;
}

void Demuxer::inspect_streams() { checked(av_.avformat_find_stream_info(format(), nullptr)); }

int Demuxer::next(int stream) {
  for (;;) {
    check_interrupt();
    av_.av_packet_unref(packet());
    const int status = checked(av_.av_read_frame(format(), packet()));
    if (status == AVERROR(EAGAIN)) continue;
    if (status < 0) return status;
    if (packet()->*av_.packet_size > 0 && (stream < 0 || packet()->*av_.packet_stream == stream))
      return 0;
  }
}

bool Demuxer::seek(int stream, int64_t time) {
  return stream < std::ssize(streams()) && time != AV_NOPTS_VALUE &&
         checked(av_.av_seek_frame(format(), stream, time, AVSEEK_FLAG_BACKWARD)) >= 0;
}

void Demuxer::keep_only(int stream) {
  for (int other = 0; other < std::ssize(streams()); ++other) {
    if (other != stream) streams()[other]->*av_.stream_discard = AVDISCARD_ALL;
  }
}

std::span<AVStream*> Demuxer::streams() const {
  return {format()->*av_.format_streams, format()->*av_.format_stream_count};
}

bool Demuxer::is_cut_short(int stream) const {
  std::string start(std::min<int64_t>(size_, 256), '\0');
  file_.read_at(0, start);
  // An AVI file's last byte of padding is often left out.
  if (stated_length(start) > static_cast<uint64_t>(size_) + 1) return true;
  const int entries = av_.avformat_index_get_entries_count(streams()[stream]);
  return entries > 0 && av_.avformat_index_get_entry(streams()[stream], entries - 1)->pos >= size_;
}

}  // namespace boresight::detail

// FFmpeg's libraries. They are opened on first use, so that nobody needs them for anything else.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>

#include "boresight/core/image_size.h"
#include "boresight/video/ffmpeg_layout.h"

// clang-format off
#define BORESIGHT_FFMPEG_FUNCTIONS(X)                                                              \
  X(av_dict_free) X(av_dict_set) X(av_find_best_stream) X(av_frame_alloc) X(av_frame_free)         \
  X(av_frame_get_buffer) X(av_frame_make_writable) X(av_free) X(av_guess_frame_rate)               \
  X(av_guess_sample_aspect_ratio) X(av_log_set_level) X(av_malloc) X(av_packet_alloc)              \
  X(av_packet_free) X(av_packet_rescale_ts) X(av_packet_unref) X(av_probe_input_buffer2)           \
  X(av_opt_set_int) X(av_pix_fmt_get_chroma_sub_sample)                                            \
  X(av_read_frame) X(av_seek_frame) X(av_strerror) X(av_write_frame) X(av_write_trailer)           \
  X(avcodec_alloc_context3) X(avcodec_find_decoder) X(avcodec_find_encoder_by_name)                \
  X(avcodec_flush_buffers) X(avcodec_free_context) X(avcodec_get_name) X(avcodec_open2)            \
  X(avcodec_parameters_alloc) X(avcodec_parameters_copy) X(avcodec_parameters_free)                \
  X(avcodec_parameters_from_context) X(avcodec_parameters_to_context) X(avcodec_receive_frame)     \
  X(avcodec_receive_packet) X(avcodec_send_frame) X(avcodec_send_packet)                           \
  X(avformat_alloc_context) X(avformat_alloc_output_context2) X(avformat_close_input)              \
  X(avformat_find_stream_info) X(avformat_free_context) X(avformat_index_get_entries_count)        \
  X(avformat_index_get_entry) X(avformat_new_stream) X(avformat_open_input)                        \
  X(avformat_write_header) X(avio_alloc_context) X(avio_closep) X(avio_context_free) X(avio_open)
#define BORESIGHT_SWSCALE_FUNCTIONS(X)                                                             \
  X(sws_alloc_context) X(sws_freeContext) X(sws_getCoefficients) X(sws_init_context) X(sws_scale)  \
  X(sws_setColorspaceDetails)
// clang-format on

namespace boresight::detail {

struct Ffmpeg : FfmpegLayout {
#define BORESIGHT_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  BORESIGHT_FFMPEG_FUNCTIONS(BORESIGHT_DECLARE)
  BORESIGHT_SWSCALE_FUNCTIONS(BORESIGHT_DECLARE)
#undef BORESIGHT_DECLARE

  /// The text of an error code.
  [[nodiscard]] std::string reason(int status) const;
};

/// Throws Error, naming what to install, if there is none of a version that we know.
[[nodiscard]] const Ffmpeg& ffmpeg();

struct FfmpegFree {
  void operator()(AVPacket* packet) const;
  void operator()(AVFrame* frame) const;
  void operator()(AVCodecContext* codec) const;
  void operator()(AVCodecParameters* parameters) const;
  void operator()(SwsContext* scaler) const;
  void operator()(AVIOContext* io) const;          ///< Of avio_alloc_context.
  void operator()(AVFormatContext* format) const;  ///< An input.
};
template <typename T>
using FfmpegPtr = std::unique_ptr<T, FfmpegFree>;

/// Takes over what one of FFmpeg's allocators returned. Throws std::bad_alloc for null.
template <typename T>
[[nodiscard]] FfmpegPtr<T> owned(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return FfmpegPtr<T>(allocated);
}

/// Named options, which unlike fields are the same in every version.
class FfmpegOptions {
 public:
  FfmpegOptions(std::initializer_list<std::pair<const char*, std::string>> options);
  ~FfmpegOptions();
  FfmpegOptions(const FfmpegOptions&) = delete;
  FfmpegOptions& operator=(const FfmpegOptions&) = delete;

  [[nodiscard]] AVDictionary** get() { return &dictionary_; }

 private:
  const Ffmpeg& av_ = ffmpeg();
  AVDictionary* dictionary_ = nullptr;
};

/// How a picture's colours are stored.
struct PixelLayout {
  ImageSize size;
  int format = AV_PIX_FMT_RGB24;
  int matrix = AVCOL_SPC_UNSPECIFIED;
  bool full_range = true;
  int chroma_location = AVCHROMA_LOC_UNSPECIFIED;

  bool operator==(const PixelLayout&) const = default;
};

/// Null if FFmpeg has no such conversion.
[[nodiscard]] FfmpegPtr<SwsContext> make_scaler(const PixelLayout& from, const PixelLayout& to);

}  // namespace boresight::detail

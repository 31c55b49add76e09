// Where FFmpeg keeps the fields that we use. They move between its major versions, so the build
// compiles this header against each version's headers, and the loader picks the constant that fits.
// Write `frame->*av.frame_pts`, never `frame->pts`, and make no FfmpegLayout anywhere else.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

namespace boresight::detail {

struct FfmpegLayout {
  int avformat_major = LIBAVFORMAT_VERSION_MAJOR;
  int swscale_major = LIBSWSCALE_VERSION_MAJOR;

  unsigned char* AVIOContext::* io_buffer = &AVIOContext::buffer;
  const char* AVInputFormat::* demuxer_name = &AVInputFormat::name;

  AVIOContext* AVFormatContext::* format_io = &AVFormatContext::pb;
  unsigned AVFormatContext::* format_stream_count = &AVFormatContext::nb_streams;
  AVStream** AVFormatContext::* format_streams = &AVFormatContext::streams;
  int64_t AVFormatContext::* format_start = &AVFormatContext::start_time;

  AVCodecParameters* AVStream::* stream_parameters = &AVStream::codecpar;
  AVRational AVStream::* stream_time_base = &AVStream::time_base;
  int AVStream::* stream_disposition = &AVStream::disposition;
  AVDiscard AVStream::* stream_discard = &AVStream::discard;

  AVMediaType AVCodecParameters::* parameters_type = &AVCodecParameters::codec_type;
  AVCodecID AVCodecParameters::* parameters_codec = &AVCodecParameters::codec_id;
  int AVCodecParameters::* parameters_width = &AVCodecParameters::width;
  int AVCodecParameters::* parameters_height = &AVCodecParameters::height;
  int AVCodecParameters::* parameters_delay = &AVCodecParameters::video_delay;
  AVFieldOrder AVCodecParameters::* parameters_fields = &AVCodecParameters::field_order;
  AVColorTransferCharacteristic AVCodecParameters::* parameters_transfer =
      &AVCodecParameters::color_trc;

  // One of these pairs is null.
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 0)
  AVPacketSideData* AVCodecParameters::* parameters_side_data = &AVCodecParameters::coded_side_data;
  int AVCodecParameters::* parameters_side_data_count = &AVCodecParameters::nb_coded_side_data;
  AVPacketSideData* AVStream::* stream_side_data = nullptr;
  int AVStream::* stream_side_data_count = nullptr;
#else
  AVPacketSideData* AVCodecParameters::* parameters_side_data = nullptr;
  int AVCodecParameters::* parameters_side_data_count = nullptr;
  AVPacketSideData* AVStream::* stream_side_data = &AVStream::side_data;
  int AVStream::* stream_side_data_count = &AVStream::nb_side_data;
#endif

  AVDiscard AVCodecContext::* codec_skip = &AVCodecContext::skip_frame;
  AVRational AVCodecContext::* codec_frame_rate = &AVCodecContext::framerate;

  uint8_t* AVPacket::* packet_data = &AVPacket::data;
  int AVPacket::* packet_size = &AVPacket::size;
  int AVPacket::* packet_stream = &AVPacket::stream_index;
  int AVPacket::* packet_flags = &AVPacket::flags;
  int AVPacket::* packet_side_data_count = &AVPacket::side_data_elems;
  int64_t AVPacket::* packet_pts = &AVPacket::pts;
  int64_t AVPacket::* packet_dts = &AVPacket::dts;
  int64_t AVPacket::* packet_duration = &AVPacket::duration;
  int64_t AVPacket::* packet_position = &AVPacket::pos;

  uint8_t* (AVFrame::*frame_planes)[AV_NUM_DATA_POINTERS] = &AVFrame::data;
  int (AVFrame::*frame_strides)[AV_NUM_DATA_POINTERS] = &AVFrame::linesize;
  int AVFrame::* frame_width = &AVFrame::width;
  int AVFrame::* frame_height = &AVFrame::height;
  int AVFrame::* frame_format = &AVFrame::format;
  int AVFrame::* frame_flags = &AVFrame::flags;
  int AVFrame::* frame_errors = &AVFrame::decode_error_flags;
  int64_t AVFrame::* frame_pts = &AVFrame::pts;
  AVPictureType AVFrame::* frame_type = &AVFrame::pict_type;
  AVColorRange AVFrame::* frame_range = &AVFrame::color_range;
  AVColorSpace AVFrame::* frame_matrix = &AVFrame::colorspace;
  AVChromaLocation AVFrame::* frame_chroma = &AVFrame::chroma_location;
};

}  // namespace boresight::detail

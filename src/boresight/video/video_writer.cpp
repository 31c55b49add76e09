#include "boresight/video/video_writer.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/pending_file.h"
#include "boresight/core/text.h"
#include "boresight/video/ffmpeg.h"

namespace boresight::detail {

class VideoWriter::Encoder {
 public:
  Encoder(const std::filesystem::path& path, const Options& options)
      : name_(printable(path.native())),
        size_(options.size),
        padded_({(size_.width + 1) / 2 * 2, (size_.height + 1) / 2 * 2}),
        duration_(std::max<int64_t>(ticks(1 / options.frame_rate), 1)),
        file_(path) {
    open_codec(options);
    AVFrame* const frame = frame_.get();
    frame->*av_.frame_width = padded_.size.width;
    frame->*av_.frame_height = padded_.size.height;
    frame->*av_.frame_format = AV_PIX_FMT_YUV420P;
    check(av_.av_frame_get_buffer(frame, 0));
    scaler_ = make_scaler({padded_.size}, {padded_.size, AV_PIX_FMT_YUV420P, AVCOL_SPC_BT709, false,
                                           AVCHROMA_LOC_LEFT});
    check(scaler_ ? 0 : AVERROR(EINVAL));
    padded_.pixels.resize(padded_.pixels.size() + AV_INPUT_BUFFER_PADDING_SIZE);

    // With the protocol named, no path can pass for an address.
    const std::string url = "file:" + absolute(file_.temporary()).native();
    AVFormatContext* format = nullptr;
    check(av_.avformat_alloc_output_context2(&format, nullptr, "mp4", url.c_str()));
    format_.reset(format);
    stream_ = av_.avformat_new_stream(format, nullptr);
    if (stream_ == nullptr) throw std::bad_alloc();
    stream_->*av_.stream_time_base = kTick;
    check(av_.avcodec_parameters_from_context(stream_->*av_.stream_parameters, codec_.get()));
    check(av_.avio_open(&(format->*av_.format_io), url.c_str(), AVIO_FLAG_WRITE));
    check(av_.avformat_write_header(format, FfmpegOptions{{"movflags", "+faststart"}}.get()));
  }

  void add(const ImageView& image, double time) {
    if (image.size != size_) fail("{}: its frames differ in size", name_);
    for (int y = 0; y < padded_.size.height; ++y) {
      const uint8_t* const row = image.row(std::min(y, size_.height - 1));
      std::copy_n(row, 3 * size_.width, padded_.row(y));
      std::copy_n(row + 3 * (size_.width - 1), 3, padded_.row(y) + padded_.stride() - 3);
    }
    AVFrame* const frame = frame_.get();
    check(av_.av_frame_make_writable(frame));
    const uint8_t* const rows[4] = {padded_.row(0)};
    const int strides[4] = {static_cast<int>(padded_.stride())};
    check(av_.sws_scale(scaler_.get(), rows, strides, 0, padded_.size.height,
                        frame->*av_.frame_planes, frame->*av_.frame_strides));
    frame->*av_.frame_pts = last_time_ = std::max(ticks(time), last_time_ + 1);
    encode(frame);
  }

  void finish() {
    encode(nullptr);
    check(av_.av_write_trailer(format_.get()));
    check(av_.avio_closep(&(format_.get()->*av_.format_io)));
    file_.commit();
  }

 private:
  static constexpr AVRational kTick = {1, 60'000};  // MPEG-4 allows none finer than 1 / 65535.

  static int64_t ticks(double seconds) {
    return std::llround(std::clamp(seconds, 0.0, 1e9) * kTick.den);
  }

  static void close_output(AVFormatContext* format) {
    ffmpeg().avio_closep(&(format->*ffmpeg().format_io));
    ffmpeg().avformat_free_context(format);
  }

  void check(int status) const {
    if (status < 0) throw Error(str("{}: cannot write the video: {}", name_, av_.reason(status)));
  }

  void open_codec(const Options& options) {
    const AVCodec* encoder = nullptr;
    for (const char* name : {"libx264", "libopenh264", "mpeg4"}) {
      if (encoder == nullptr) encoder = av_.avcodec_find_encoder_by_name(name);
    }
    check(encoder != nullptr ? 0 : AVERROR_ENCODER_NOT_FOUND);
    codec_ = owned(av_.avcodec_alloc_context3(encoder));
    const double rate = std::clamp(options.frame_rate, 0.01, 1000.0);
    codec_.get()->*av_.codec_frame_rate = {static_cast<int>(std::lround(rate * 1001)), 1001};
    // x264 goes by `crf`, and the others by the bit rate.
    const double bits = std::clamp(0.25 * static_cast<double>(size_.area()) * rate, 2e5, 2e8);
    FfmpegOptions settings{
        {"video_size", str("{}x{}", padded_.size.width, padded_.size.height)},
        {"pixel_format", "yuv420p"},
        {"time_base", str("{}/{}", kTick.num, kTick.den)},
        {"aspect", str("{}/1000", std::lround(std::clamp(options.pixel_aspect, 0.1, 10.0) * 1000))},
        {"colorspace", "bt709"},
        {"color_primaries", "bt709"},
        {"color_trc", "bt709"},
        {"color_range", "tv"},
        {"flags", "+global_header"},
        {"threads", std::to_string(std::min<size_t>(options.threads, 16))},
        {"bf", "0"},
        {"g", "120"},
        {"b", str("{:.0f}", bits)},
        {"crf", "21"},
        {"preset", "superfast"}};
    check(av_.avcodec_open2(codec_.get(), encoder, settings.get()));
  }

  void encode(const AVFrame* frame) {
    check(av_.avcodec_send_frame(codec_.get(), frame));
    AVPacket* const packet = packet_.get();
    int status = 0;
    while ((status = av_.avcodec_receive_packet(codec_.get(), packet)) >= 0) {
      packet->*av_.packet_duration = duration_;
      av_.av_packet_rescale_ts(packet, kTick, stream_->*av_.stream_time_base);
      check(av_.av_write_frame(format_.get(), packet));
    }
    if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) check(status);
  }

  const Ffmpeg& av_ = ffmpeg();
  const std::string name_;
  const ImageSize size_;
  Image padded_;
  const int64_t duration_;
  int64_t last_time_ = -1;
  PendingFile file_;
  FfmpegPtr<AVCodecContext> codec_;
  FfmpegPtr<AVFrame> frame_ = owned(av_.av_frame_alloc());
  FfmpegPtr<AVPacket> packet_ = owned(av_.av_packet_alloc());
  FfmpegPtr<SwsContext> scaler_;
  std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> format_{nullptr, close_output};
  AVStream* stream_ = nullptr;
};

VideoWriter::VideoWriter(const std::filesystem::path& path, const Options& options)
    : encoder_(std::make_unique<Encoder>(path, options)) {}
VideoWriter::~VideoWriter() = default;
void VideoWriter::add(const ImageView& image, double time) { encoder_->add(image, time); }
void VideoWriter::finish() { encoder_->finish(); }

}  // namespace boresight::detail

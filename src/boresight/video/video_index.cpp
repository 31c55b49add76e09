#include "boresight/video/video_index.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "boresight/core/text.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

// Each of their packets is one frame, but for the cases in gives_one_frame().
constexpr std::string_view kPlainCodecs[] = {"av1",    "dnxhd",      "ffv1",       "h264",  "hevc",
                                             "mjpeg",  "mpeg1video", "mpeg2video", "mpeg4", "png",
                                             "prores", "rawvideo",   "vp8",        "vp9"};

double ratio(AVRational value) { return value.den > 0 ? 1.0 * value.num / value.den : 0; }

// From a display matrix, which takes (x, y) to (ax + cy, bx + dy).
int orientation_of(const AVPacketSideData& side_data) {
  std::array<int32_t, 5> matrix{};
  if (side_data.size < sizeof matrix) return 1;
  std::memcpy(matrix.data(), side_data.data, sizeof matrix);
  const auto [a, b, unused, c, d] = matrix;
  if (std::abs(int64_t{a}) >= std::abs(int64_t{b}))
    return a >= 0 ? (d >= 0 ? 1 : 4) : (d >= 0 ? 2 : 3);
  return b > 0 ? (c > 0 ? 5 : 6) : (c > 0 ? 8 : 7);
}

class Indexer {
 public:
  Indexer(VideoIndex& index, size_t threads)
      : index_(index), threads_(threads), demuxer_(index.path) {}

  void run(bool skip_unreadable) {
    demuxer_.inspect_streams();
    choose_stream();
    describe_frames();
    scan();
    index_.decoded = !times_tell_frames();
    const std::vector<uint32_t> order = index_.decoded ? decode_in_order() : sort_by_time();
    if (order.empty()) {
      fail("{}: not even frame 0 can be decoded. Replace the file with a sound copy.", name_);
    }
    for (uint32_t frame = 0; frame < order.size(); ++frame)
      index_.packets[order[frame]].frame = frame;
    find_keys(order);
    find_times(order);
    if (!damage_) return;
    const auto whole = [&](uint32_t packet) { return packet < damage_->packet; };
    const std::string message =
        str("{}: frames are missing from frame {} on, as {}.", name_,
            std::ranges::find_if_not(order, whole) - order.begin(), damage_->reason);
    if (!skip_unreadable) {
      fail(
          "{} Replace the file with a sound copy, or read what is left of it with "
          "`skip_unreadable=True`.",
          message);
    }
    index_.notes.push_back(message);
  }

 private:
  struct Seen {
    int64_t pts, dts, position;
    bool key, discarded;
  };
  struct Damage {
    size_t packet;  // The first after it.
    std::string reason;
  };

  void note(const std::string& text) { index_.notes.push_back(name_ + ": " + text); }
  void found_damage(size_t packet, std::string reason) {
    if (!damage_ || packet < damage_->packet) damage_ = {packet, std::move(reason)};
  }
  [[nodiscard]] AVStream* stream() const { return demuxer_.streams()[index_.stream]; }
  [[nodiscard]] AVCodecParameters* parameters() const { return index_.parameters.get(); }

  void choose_stream() {
    const auto is_video = [&](AVStream* one) {
      return one->*av_.stream_parameters->*av_.parameters_type == AVMEDIA_TYPE_VIDEO &&
             (one->*av_.stream_disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
    };
    const std::span<AVStream*> all = demuxer_.streams();
    const auto count = std::ranges::count_if(all, is_video);
    if (count == 0) fail("{}: the file has no video stream. It may hold only sound.", name_);
    index_.stream =
        av_.av_find_best_stream(demuxer_.format(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
    if (index_.stream < 0 || !is_video(stream()))
      index_.stream = static_cast<int>(std::ranges::find_if(all, is_video) - all.begin());
    if (count > 1) {
      note(str("of its {} video streams, stream {} is read, which FFmpeg ranks best.", count,
               index_.stream));
    }
    index_.parameters = owned(av_.avcodec_parameters_alloc());
    if (av_.avcodec_parameters_copy(parameters(), stream()->*av_.stream_parameters) < 0)
      throw std::bad_alloc();
    index_.codec = av_.avcodec_get_name(parameters()->*av_.parameters_codec);
    (void)index_.open_decoder(1);  // If there is none, say so now.
  }

  void describe_frames() {
    const ImageSize size{parameters()->*av_.parameters_width, parameters()->*av_.parameters_height};
    if (size.width <= 0 || size.height <= 0 || size.area() > size_t{1} << 28) {
      fail(
          "{}: frame 0 cannot be decoded, as its size is given as {} x {}. Replace the file with a "
          "sound copy.",
          name_, size.width, size.height);
    }
    const auto side_data =
        av_.parameters_side_data != nullptr
            ? std::span(parameters()->*av_.parameters_side_data,
                        parameters()->*av_.parameters_side_data_count)
            : std::span(stream()->*av_.stream_side_data, stream()->*av_.stream_side_data_count);
    for (const AVPacketSideData& entry : side_data) {
      if (entry.type == AV_PKT_DATA_DISPLAYMATRIX) index_.orientation = orientation_of(entry);
    }
    index_.stored_size = size;
    index_.size = ImageHeader{size, index_.orientation}.shown_size();
    const double aspect =
        ratio(av_.av_guess_sample_aspect_ratio(demuxer_.format(), stream(), nullptr));
    if (aspect > 0) index_.pixel_aspect = index_.orientation < 5 ? aspect : 1 / aspect;
    if (std::abs(index_.pixel_aspect - 1) > 0.01) {
      note(str("players stretch its width by {:.3g}. Its frames are read as they are stored.",
               index_.pixel_aspect));
    }
    const auto transfer = parameters()->*av_.parameters_transfer;
    if (transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67)
      note("it is HDR, and is not tone-mapped, so its frames look pale.");
  }

  [[nodiscard]] bool gives_one_frame(const AVPacket* packet) const {
    constexpr int kLargestPlaceholder = 19;  // MPEG-4's frames that are "not coded".
    if (index_.codec == "mpeg4") return packet->*av_.packet_size > kLargestPlaceholder;
    constexpr int kShown = 0x10;
    return index_.codec != "vp8" || (*(packet->*av_.packet_data) & kShown) != 0;
  }

  // FFmpeg passes over a damaged part of a Matroska file without a word. What gives it away is a
  // stretch of bytes in no packet, followed by a jump in time.
  void watch_for_hole(const AVPacket* packet) {
    constexpr int64_t kMostOverhead = 256;
    const int64_t position = packet->*av_.packet_position;
    unread_bytes_ |= packets_end_ > 0 && position > packets_end_ + kMostOverhead;
    packets_end_ = std::max(packets_end_, position) + packet->*av_.packet_size;
    if (packet->*av_.packet_side_data_count > 0) packets_end_ = 0;  // Its length is unknown.
    if (packet->*av_.packet_stream != index_.stream) return;
    const auto time = static_cast<double>(packet->*av_.packet_pts);
    const auto duration = static_cast<double>(packet->*av_.packet_duration);
    if (std::exchange(unread_bytes_, false) && !seen_.empty() && time > latest_ + 1.5 * duration)
      found_damage(seen_.size(), "a part of the file is damaged");
    latest_ = std::max(latest_, time);
  }

  // A transport stream counts its pieces, and FFmpeg marks a packet shortly before a break in that
  // count. Joined recordings have such breaks too, so it takes a jump forward in time as well.
  void watch_for_loss(const AVPacket* packet) {
    constexpr size_t kMostEarly = 3;
    if ((packet->*av_.packet_flags & AV_PKT_FLAG_CORRUPT) != 0) marked_ = seen_.size();
    if (!marked_ || seen_.empty() || seen_.size() > *marked_ + kMostEarly) return;
    const int64_t before = seen_.back().dts;
    const auto step = static_cast<double>(packet->*av_.packet_dts) - static_cast<double>(before);
    const auto duration = static_cast<double>(packet->*av_.packet_duration);
    if (before != AV_NOPTS_VALUE && duration > 0 && step > 1.5 * duration)
      found_damage(seen_.size(), "a part of the stream was lost");
  }

  void scan() {
    const bool matroska = demuxer_.container() == "matroska";
    if (!matroska) demuxer_.keep_only(index_.stream);
    const bool reorders = parameters()->*av_.parameters_delay > 0;
    const AVPacket* const packet = demuxer_.packet();
    bool ends_in_part = false;
    int status = 0;
    while ((status = demuxer_.next()) == 0) {
      if (matroska) watch_for_hole(packet);
      if (packet->*av_.packet_stream != index_.stream) continue;
      if (demuxer_.container() == "mpegts") watch_for_loss(packet);
      const int flags = packet->*av_.packet_flags;
      Seen seen{packet->*av_.packet_pts, packet->*av_.packet_dts, packet->*av_.packet_position,
                (flags & AV_PKT_FLAG_KEY) != 0, (flags & AV_PKT_FLAG_DISCARD) != 0};
      if (seen.pts == AV_NOPTS_VALUE && !reorders) seen.pts = seen.dts;
      seen_.push_back(seen);
      index_.packets.push_back({static_cast<uint32_t>(packet->*av_.packet_size)});
      plain_packets_ &= gives_one_frame(packet);
      ends_in_part = (flags & AV_PKT_FLAG_CORRUPT) != 0;
      if (seen_.size() == INT32_MAX) fail("{}: it has more than 2^31 frames; split it", name_);
    }
    if (ends_in_part) {
      seen_.pop_back();
      index_.packets.pop_back();
    }
    if (ends_in_part || demuxer_.is_cut_short(index_.stream))
      found_damage(seen_.size(), "the file is cut short");
    if (status != AVERROR_EOF)
      found_damage(seen_.size(), str("the rest cannot be read ({})", av_.reason(status)));
    index_.packets.shrink_to_fit();
  }

  // Every packet has a time, and the clock never starts again, as it does in joined recordings.
  [[nodiscard]] bool has_one_clock() const {
    int64_t latest = INT64_MIN;
    for (const Seen& seen : seen_) {
      if (seen.pts == AV_NOPTS_VALUE || (seen.key && seen.pts < latest)) return false;
      latest = std::max(latest, seen.pts);
    }
    return true;
  }

  // Whether each packet is a frame that can be decoded, and their times give their order.
  [[nodiscard]] bool times_tell_frames() const {
    if (seen_.empty() || !seen_[0].key || !plain_packets_ || !has_one_clock() ||
        std::ranges::count(kPlainCodecs, index_.codec) == 0)
      return false;
    // Each field may be a packet of its own.
    if (index_.codec == "h264" && parameters()->*av_.parameters_fields > AV_FIELD_PROGRESSIVE)
      return false;
    // The codec reorders frames, but the times were made up as if it did not.
    if (parameters()->*av_.parameters_delay > 0 && std::ranges::is_sorted(seen_, {}, &Seen::pts))
      return false;
    const std::vector<uint32_t> order = sort_by_time();
    const auto time = [&](uint32_t packet) { return seen_[packet].pts; };
    // A frame shown before the first key frame may refer to one that was cut away.
    return !order.empty() && time(order[0]) >= seen_[0].pts &&
           std::ranges::adjacent_find(order, {}, time) == order.end();
  }

  // These two give each frame's packet.
  [[nodiscard]] std::vector<uint32_t> sort_by_time() const {
    std::vector<uint32_t> order;
    for (uint32_t packet = 0; packet < seen_.size(); ++packet) {
      if (!seen_[packet].discarded) order.push_back(packet);
    }
    std::ranges::sort(order, {}, [&](uint32_t packet) { return seen_[packet].pts; });
    return order;
  }

  [[nodiscard]] std::vector<uint32_t> decode_in_order() {
    Demuxer again(index_.path);
    again.inspect_streams();
    again.keep_only(index_.stream);
    const FfmpegPtr<AVCodecContext> decoder = index_.open_decoder(threads_);
    const FfmpegPtr<AVFrame> frame = owned(av_.av_frame_alloc());
    std::vector<uint32_t> order;
    std::vector<bool> shown(seen_.size());
    // Nothing before the first key frame can be decoded, and that is no damage.
    const size_t start = std::ranges::find_if(seen_, &Seen::key) - seen_.begin();
    if (start > 0 && start < seen_.size())
      note(str("passed over, since no key frame precedes them: {}.", counted(start, "packet")));
    std::optional<Damage> failure;
    for (size_t number = 0; number <= seen_.size(); ++number) {
      AVPacket* packet = nullptr;  // Which drains the decoder.
      if (number < seen_.size() && again.next(index_.stream) == 0) {
        if (number < start && start < seen_.size()) continue;
        packet = again.packet();
        packet->*av_.packet_pts = packet->*av_.packet_dts = static_cast<int64_t>(number);
      }
      int status = av_.avcodec_send_packet(decoder.get(), packet);
      while (status >= 0 && (status = av_.avcodec_receive_frame(decoder.get(), frame.get())) >= 0) {
        const auto from = static_cast<uint64_t>(frame.get()->*av_.frame_pts);
        if (from >= shown.size() || shown[from])
          fail("{}: frame {} cannot be told from the others; convert the video to MP4", name_,
               order.size());
        shown[from] = true;
        order.push_back(from);
        seen_[from].key &= frame.get()->*av_.frame_type == AV_PICTURE_TYPE_I;
      }
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF || failure) continue;
      if (threads_ > 1) {  // Then an error comes late, and may lose the frames after it.
        threads_ = 1;
        if (start > 0 && start < seen_.size()) index_.notes.pop_back();
        return decode_in_order();
      }
      if (!order.empty()) failure = {number, str("it cannot be decoded ({})", av_.reason(status))};
    }
    if (failure) found_damage(failure->packet, failure->reason);
    return order;
  }

  void find_keys(const std::vector<uint32_t>& order) {
    for (uint32_t packet = 0; packet < seen_.size(); ++packet) {
      const Seen& seen = seen_[packet];
      const bool by_pts = demuxer_.has_full_header() || seen.dts == AV_NOPTS_VALUE;
      const uint32_t frame = packet == 0 ? 0 : index_.packets[packet].frame;
      if (packet == 0 || (seen.key && seen.position >= 0 && frame < order.size() &&
                          frame > index_.keys.back().frame))
        index_.keys.push_back({packet, frame, seen.position, by_pts ? seen.pts : seen.dts});
    }
  }

  void find_times(const std::vector<uint32_t>& order) {
    const bool by_pts = has_one_clock();
    const bool by_dts =
        !by_pts && seen_[0].dts != AV_NOPTS_VALUE && std::ranges::is_sorted(seen_, {}, &Seen::dts);
    std::vector<int64_t> ticks;
    for (const uint32_t packet : order)
      ticks.push_back(by_pts ? seen_[packet].pts : seen_[packet].dts);
    std::ranges::sort(ticks);
    constexpr double kUsualRate = 25;
    const double stated = ratio(av_.av_guess_frame_rate(demuxer_.format(), stream(), nullptr));
    index_.frame_rate = stated > 0 ? stated : kUsualRate;
    const AVRational unit = stream()->*av_.stream_time_base;
    std::vector<double>& times = index_.times;
    times.resize(order.size());
    if ((!by_pts && !by_dts) || ratio(unit) <= 0 ||
        (ticks.size() > 1 && ticks[0] == ticks.back())) {
      for (size_t i = 0; i < times.size(); ++i)
        times[i] = static_cast<double>(i) / index_.frame_rate;
      return note(str("its frames have no steady clock, so their times assume {:.4g} a second.",
                      index_.frame_rate));
    }
    // As in a player, the clock starts with the earliest stream. Sound may start before zero.
    auto origin = static_cast<double>(ticks[0]);
    if (const int64_t start = demuxer_.format()->*av_.format_start;
        by_pts && start != AV_NOPTS_VALUE) {
      const double seconds = static_cast<double>(std::max<int64_t>(start, 0)) / AV_TIME_BASE;
      origin = std::min(origin, std::round(seconds / ratio(unit)));
    }
    for (size_t i = 0; i < times.size(); ++i)
      times[i] = (static_cast<double>(ticks[i]) - origin) * unit.num / unit.den;
    if (times.back() > times[0])
      index_.frame_rate = static_cast<double>(times.size() - 1) / (times.back() - times[0]);
  }

  VideoIndex& index_;
  size_t threads_;
  const std::string name_ = printable(index_.path.native());
  Demuxer demuxer_;
  const Ffmpeg& av_ = ffmpeg();
  std::vector<Seen> seen_;
  bool plain_packets_ = true;
  std::optional<Damage> damage_;
  // Of watch_for_hole().
  int64_t packets_end_ = 0;
  bool unread_bytes_ = false;
  double latest_ = 0;
  std::optional<size_t> marked_;  // Of watch_for_loss(): the last packet marked as corrupt.
};

}  // namespace

FfmpegPtr<AVCodecContext> VideoIndex::open_decoder(size_t threads) const {
  const Ffmpeg& av = ffmpeg();
  const AVCodec* const decoder = av.avcodec_find_decoder(parameters.get()->*av.parameters_codec);
  if (decoder == nullptr) {
    fail("{}: this FFmpeg cannot decode {}. Convert the video to H.264.", printable(path.native()),
         quote(codec));
  }
  FfmpegPtr<AVCodecContext> context = owned(av.avcodec_alloc_context3(decoder));
  // Under "explode" damage is an error, where it would be hidden. H.264 would then also refuse the
  // malformed metadata of many cameras, and like MPEG's older codecs it marks the frames that it
  // patches up. With threads for slices it would not.
  constexpr size_t kMostThreads = 16;
  FfmpegOptions options{
      {"threads", std::to_string(std::min(threads, kMostThreads))},
      {"thread_type", "frame"},
      {"err_detect", codec == "h264" || codec.starts_with("mpeg") ? "0" : "explode"}};
  int status = av.avcodec_parameters_to_context(context.get(), parameters.get());
  if (status >= 0) status = av.avcodec_open2(context.get(), decoder, options.get());
  if (status < 0) {
    fail("{}: not even frame 0 can be decoded as {} ({}). Replace the file with a sound copy.",
         printable(path.native()), codec, av.reason(status));
  }
  return context;
}

std::shared_ptr<const VideoIndex> index_video(const std::filesystem::path& path, size_t threads,
                                              bool skip_unreadable) {
  const auto index = std::make_shared<VideoIndex>();
  index->path = path;
  Indexer(*index, threads).run(skip_unreadable);
  index->file = absolute(path);
  return index;
}

}  // namespace boresight::detail

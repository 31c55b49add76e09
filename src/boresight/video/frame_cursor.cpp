#include "boresight/video/frame_cursor.h"

#include <algorithm>
#include <cstring>

#include "boresight/core/text.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

// The first byte of each NAL unit of an H.264 packet. Units follow either their lengths, which then
// add up to the packet's, or start codes.
std::string nal_headers(std::string_view packet) {
  std::string headers;
  uint64_t at = 0;
  while (at + 4 < packet.size()) {
    uint32_t length = 0;
    for (const char byte : packet.substr(at, 4)) length = length << 8 | static_cast<uint8_t>(byte);
    headers += packet[at + 4];
    at += uint64_t{4} + length;
  }
  if (at == packet.size()) return headers;
  headers.clear();
  constexpr std::string_view kStartCode("\0\0\1", 3);
  if (!packet.starts_with(kStartCode) && !packet.substr(1).starts_with(kStartCode)) return {};
  for (at = 0; (at = packet.find(kStartCode, at)) != packet.npos; at += 3)
    headers += packet.substr(at + 3, 1);
  return headers;
}

// Whether it holds a frame that no other refers to. A decoder that is told to pass over those also
// passes over a packet that damage has left without a frame, so it cannot be left to decide alone.
bool is_unreferenced_h264(std::string_view packet) {
  constexpr char kUnreferencedSlice = 1;
  return std::ranges::count(nal_headers(packet), kUnreferencedSlice) > 0;
}

}  // namespace

FrameCursor::FrameCursor(const VideoIndex& index, size_t threads)
    : index_(index), threaded_(threads > 1), decoder_(index.open_decoder(threads)) {}

bool FrameCursor::leads_to(size_t frame, size_t key) const {
  if (!held_.empty() && held_.front().frame <= frame && frame < next_frame_) return true;
  return !ended_ && next_frame_ <= frame && index_.keys[key].packet <= next_packet_;
}

void FrameCursor::reopen() {
  demuxer_.emplace(index_.file);
  if (!demuxer_->has_full_header()) demuxer_->inspect_streams();
  demuxer_->keep_only(index_.stream);
}

bool FrameCursor::find_packet(const VideoIndex::Key& key) {
  const AVPacket* const packet = demuxer_->packet();
  while (demuxer_->next(index_.stream) == 0 && packet->*av_.packet_position <= key.position) {
    // An edit list may show the same bytes at two times.
    if (packet->*av_.packet_position == key.position &&
        packet->*av_.packet_size == static_cast<int>(index_.packets[key.packet].size) &&
        (!demuxer_->has_full_header() || packet->*av_.packet_pts == key.time))
      return true;
  }
  return false;
}

void FrameCursor::start_at(size_t key) {
  const VideoIndex::Key& start = index_.keys[key];
  held_.clear();
  damaged_packets_.clear();
  av_.avcodec_flush_buffers(decoder_.get());
  first_frame_ = next_frame_ = start.frame;
  next_packet_ = start.packet;
  has_decoded_ = draining_ = ended_ = file_changed_ = packet_is_read_ = false;
  if (!demuxer_) {
    reopen();
    if (key == 0) return;
  }
  // A seek may land past the packet. Then we aim further back, and at last count from the start.
  for (size_t back = 0; back <= key && start.position >= 0; back = 2 * back + 1) {
    if (!demuxer_->seek(index_.stream, index_.keys[key - back].time)) continue;
    packet_is_read_ = find_packet(start);
    if (packet_is_read_) return;
  }
  reopen();
  for (size_t passed = 0; passed < start.packet && demuxer_->next(index_.stream) == 0;) ++passed;
}

// A frame depends on packets that are decoded before it, and damage in one of those shows only when
// its own frame comes out. That may be a few frames later.
size_t FrameCursor::last_frame_before(size_t packet) const {
  constexpr size_t kMostReordered = 32;
  size_t last = 0;
  for (size_t i = packet - std::min(packet, kMostReordered); i < packet; ++i) {
    if (index_.packets[i].frame != VideoIndex::kNoFrame)
      last = std::max<size_t>(last, index_.packets[i].frame);
  }
  return last;
}

bool FrameCursor::reach(size_t frame, size_t key) {
  while (!held_.empty() && held_.front().frame < frame) held_.pop_front();
  while (!ended_ && next_frame_ <= frame) step(frame);
  if (held_.empty() || held_.front().frame != frame) return false;
  const size_t packet = held_.front().packet;
  for (const size_t last = last_frame_before(packet); !ended_ && next_frame_ <= last;) step(frame);
  std::erase_if(damaged_packets_, [&](size_t one) { return one < index_.keys[key].packet; });
  return !held_.empty() &&
         std::ranges::none_of(damaged_packets_, [&](size_t one) { return one <= packet; });
}

void FrameCursor::step(size_t wanted) {
  if (!spare_) spare_ = owned(av_.av_frame_alloc());
  const int status = av_.avcodec_receive_frame(decoder_.get(), spare_.get());
  if (status >= 0) return take(wanted);
  if (status != AVERROR(EAGAIN) && status != AVERROR_EOF) decoder_failed(wanted);
  ended_ |= draining_ || status == AVERROR_EOF;
  if (!ended_) feed(wanted);
}

void FrameCursor::feed(size_t wanted) {
  AVPacket* const packet = demuxer_->packet();
  if (next_packet_ < index_.packets.size()) {
    const bool is_read =
        std::exchange(packet_is_read_, false) || demuxer_->next(index_.stream) == 0;
    file_changed_ =
        !is_read || packet->*av_.packet_size != static_cast<int>(index_.packets[next_packet_].size);
  }
  draining_ = file_changed_ || next_packet_ == index_.packets.size();
  if (!draining_) {
    // On the way to a frame, those that nothing refers to need no decoding. Only H.264 is sure
    // which they are.
    if (index_.codec == "h264" && !index_.decoded) {
      const bool passed =
          index_.packets[next_packet_].frame < wanted &&
          is_unreferenced_h264({reinterpret_cast<const char*>(packet->*av_.packet_data),
                                index_.packets[next_packet_].size});
      decoder_.get()->*av_.codec_skip = passed ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    }
    packet->*av_.packet_pts = packet->*av_.packet_dts = static_cast<int64_t>(next_packet_++);
  }
  if (av_.avcodec_send_packet(decoder_.get(), draining_ ? nullptr : packet) < 0)
    decoder_failed(wanted);
}

void FrameCursor::take(size_t wanted) {
  const auto packet = static_cast<uint64_t>(spare_.get()->*av_.frame_pts);
  if (packet >= next_packet_) return;
  const size_t frame = index_.packets[packet].frame;
  if (frame == VideoIndex::kNoFrame || frame < first_frame_) return;
  const bool patched = spare_.get()->*av_.frame_errors != 0 ||
                       (spare_.get()->*av_.frame_flags & AV_FRAME_FLAG_CORRUPT) != 0;
  if (patched) blame(packet);
  if (frame < next_frame_) return;
  has_decoded_ |= !patched && frame <= wanted;
  next_frame_ = frame + 1;
  if (frame >= wanted) held_.push_back({frame, packet, std::move(spare_)});
}

// Frames shown before the key frame that we started at lack their references, and nothing that we
// want refers to them. Nor does it refer to a packet that gave no frame when all were decoded.
bool FrameCursor::blame(size_t packet) {
  const size_t frame = index_.packets[packet].frame;
  if (frame < first_frame_ || (index_.decoded && frame == VideoIndex::kNoFrame && !has_decoded_))
    return false;
  damaged_packets_.push_back(packet);
  return true;
}

void FrameCursor::decoder_failed(size_t wanted) {
  if (threaded_ || next_packet_ == 0) {
    held_.clear();
    ended_ = true;
    return;
  }
  const size_t packet = next_packet_ - 1;
  // Sound frames may still wait in the decoder, and after a lost key frame it misplaces them.
  if (blame(packet) && !draining_ && last_frame_before(packet) >= wanted) {
    draining_ = true;
    av_.avcodec_send_packet(decoder_.get(), nullptr);
  }
}

const char* FrameCursor::problem() const {
  return file_changed_ ? "the file has changed since it was opened"
                       : "it is damaged, or so is a frame that it depends on";
}

void FrameCursor::convert(Image& out) {
  const AVFrame* const frame = held_.front().pixels.get();
  const int format = frame->*av_.frame_format;
  const bool jpeg = format == AV_PIX_FMT_YUVJ420P || format == AV_PIX_FMT_YUVJ422P ||
                    format == AV_PIX_FMT_YUVJ444P || format == AV_PIX_FMT_YUVJ440P;
  const PixelLayout from{{frame->*av_.frame_width, frame->*av_.frame_height},
                         format,
                         frame->*av_.frame_matrix,
                         jpeg || frame->*av_.frame_range == AVCOL_RANGE_JPEG,
                         frame->*av_.frame_chroma};
  const ImageSize size = index_.stored_size;
  if (!scaler_ || from != scaled_from_) scaler_ = make_scaler(from, {size});
  scaled_from_ = from;

  // Its vector code writes whole aligned blocks, so it gets rows with room to spare.
  constexpr size_t kBlock = 64;
  const size_t stride = (3 * (size.width + kBlock) + kBlock - 1) / kBlock * kBlock;
  rgb_.resize(stride * size.height + kBlock);
  uint8_t* const rows[4] = {rgb_.data() + -reinterpret_cast<uintptr_t>(rgb_.data()) % kBlock};
  const int strides[4] = {static_cast<int>(stride)};
  if (!scaler_ || av_.sws_scale(scaler_.get(), frame->*av_.frame_planes, frame->*av_.frame_strides,
                                0, from.size.height, rows, strides) <= 0) {
    fail("{}: frame {} has pixels that FFmpeg cannot turn into RGB. Convert the video to H.264.",
         printable(index_.path.native()), held_.front().frame);
  }
  out.size = size;
  out.pixels.resize(3 * size.area());
  for (int y = 0; y < size.height; ++y) std::memcpy(out.row(y), rows[0] + y * stride, out.stride());
  if (index_.orientation != 1) out = oriented(out, index_.orientation);
}

}  // namespace boresight::detail

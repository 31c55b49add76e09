// What video-mAP keeps of a frame: its rows, until the whole video is in.
#pragma once

#include "boresight/labels/instances.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// A Table takes over a kilobyte before its first row, and a test set has 160,000 frames. So the
/// rows wait in their saved form, and return to a pair of tables one video at a time.
class TubeFrameState : public ImageState {
 public:
  /// `video` is a digest of the video's name.
  TubeFrameState(uint64_t video, uint32_t number) : video_(video), number_(number) {}
  [[nodiscard]] static std::shared_ptr<const ImageState> read(ByteReader& in,
                                                              const Catalog& catalog);
  void write(ByteWriter& out) const override;

  [[nodiscard]] uint64_t video() const { return video_; }
  [[nodiscard]] uint32_t number() const { return number_; }

  void reserve(size_t rows);
  /// Keeps a row's box, track and score, under the category slot `slot`.
  void add(const Table& table, size_t row, uint32_t slot, Side side);
  /// Appends the rows. Their image's id is the frame's number, and their category's its slot.
  void append_to(Table& truth, Table& found) const;

 private:
  uint64_t video_;
  uint32_t number_;
  ByteWriter rows_;
};

}  // namespace boresight::detail

#include "boresight/formats/coco_stream.h"

#include <algorithm>

#include "boresight/formats/coco_records.h"

namespace boresight::detail {
namespace {

struct MustReadWhole {};

// The file's first record decides how all areas are measured, so each piece's must be like it.
std::pair<uint8_t, bool> kind_of(const Table& rows) {
  return {rows.flags[0], (rows.flags[0] & kNoBox) != 0 && rows.has_mask(0)};
}

// What passes from one stretch to the next, in the file's order.
struct Stream {
  const std::function<void(Table&)>& take;
  Table open;  // The last image so far, which may go on.
  IdIndex seen;
  std::optional<std::pair<uint8_t, bool>> kind;

  void hand_over(Table& piece) const {
    if (piece.size() == 0) return;
    const auto alike = [&](uint8_t flags) { return flags == piece.flags[0]; };
    if (kind_of(piece) != kind || (piece.flags[0] & kNoScore) != 0 ||
        !std::ranges::all_of(piece.flags, alike) || !std::ranges::is_sorted(piece.image))
      throw MustReadWhole();
    take(piece);
  }
};

class StreamBatch : public RecordBatch {
 public:
  StreamBatch(Stream& stream, const std::string& source, const CocoReading& reading)
      : stream_(stream),
        piece_{.source = source},
        records_(coco_annotation_batch(piece_, Side::kDetections, reading)),
        rows_(records_->rows()) {}

  void read(JsonScanner& json) override { records_->read(json); }
  void clear() override {
    rows_.clear();
    rows_.arena.recycle();
  }

  // Takes over the open image, and leaves its own last one open.
  void commit(double /*share*/) override {
    if (rows_.size() == 0) return;
    Table& open = stream_.open;
    if (!stream_.kind) stream_.kind = kind_of(rows_);
    const bool goes_on = open.size() > 0 && open.image_ids[0] == rows_.image_ids[0];
    for (size_t image = goes_on ? 1 : 0; image < rows_.images.size(); ++image) {
      const size_t before = stream_.seen.size();
      if (stream_.seen.intern(rows_.image_ids[image]) != before) throw MustReadWhole();
    }
    if (rows_.image.back() + 1 != rows_.images.size()) throw MustReadWhole();
    if (goes_on && rows_.images.size() == 1) {
      open.append(rows_);
      open.arena.absorb(std::move(rows_.arena));
      return rows_.clear();
    }
    size_t end = rows_.size();
    while (end > 0 && rows_.image[end - 1] == rows_.image.back()) --end;
    opened_ = std::exchange(open, rows_.split_off(end));
  }

  void use() override {
    piece_.clear();
    piece_.arena.recycle();
    piece_.boxes_are_corners = false;
    piece_.append(opened_);
    piece_.append(rows_);
    stream_.hand_over(piece_);
    opened_ = {};
  }

 private:
  Stream& stream_;
  Table opened_;
  Table piece_;
  std::unique_ptr<TableBatch> records_;
  Table& rows_;
};

}  // namespace

bool stream_records(JsonFile& file, RecordList list, const std::string& source,
                    const CocoReading& reading, const std::function<void(Table&)>& take) {
  Stream stream{take};
  list.make_batch = [&] { return std::make_unique<StreamBatch>(stream, source, reading); };
  try {
    file.records(list);
    file.finish();
    stream.open.source = source;
    stream.hand_over(stream.open);
    return true;
  } catch (const MustReadWhole&) {
    return false;
  }
}

}  // namespace boresight::detail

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
        !std::ranges::all_of(piece.flags, alike))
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
  size_t read_alike(std::string_view& text, const char* limit) override {
    return records_->read_alike(text, limit);
  }
  void learn(const char* record, const char* next) override { records_->learn(record, next); }
  void clear() override {
    rows_.clear();
    rows_.arena.recycle();
  }

  void seal() override {
    if (rows_.size() == 0) return;
    kind_ = kind_of(rows_);
    in_order_ = std::ranges::is_sorted(rows_.image);
    last_ = rows_.split_off(in_order_ ? std::ranges::lower_bound(rows_.image, rows_.image.back()) -
                                            rows_.image.begin()
                                      : rows_.size());
  }

  // Takes over the open image, and leaves its own last one open.
  void commit(double /*share*/) override {
    if (rows_.images.empty()) return;
    if (!in_order_) throw MustReadWhole();
    Table& open = stream_.open;
    if (!stream_.kind) stream_.kind = kind_;
    const bool goes_on = open.size() > 0 && open.image_ids[0] == rows_.image_ids[0];
    for (size_t image = goes_on ? 1 : 0; image < rows_.images.size(); ++image) {
      const size_t before = stream_.seen.size();
      if (stream_.seen.intern(rows_.image_ids[image]) != before) throw MustReadWhole();
    }
    if (goes_on && rows_.size() == 0) {
      open.append(last_);
      open.arena.absorb(std::move(last_.arena));
    } else {
      std::swap(opened_, open);
      std::swap(open, last_);
    }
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
  std::pair<uint8_t, bool> kind_;
  bool in_order_ = true;
  Table opened_;  // The image that was open before this stretch,
  Table last_;    // and the one that it leaves open.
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

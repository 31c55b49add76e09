#include "boresight/protocols/tube_state.h"

#include "boresight/formats/tube_files.h"

namespace boresight::detail {
namespace {

// A saved row is its category slot and whether it is ground truth, in 32 bits each, then its track,
// its four corners and its score, in 64.
constexpr size_t kSavedRowBytes = 56;

}  // namespace

std::shared_ptr<const ImageState> TubeFrameState::read(ByteReader& in, const Catalog& catalog) {
  const auto video = in.number<uint64_t>();
  const auto number = in.number<uint64_t>();
  in.require(number <= VideoFrame::kLast);
  const auto frame = std::make_shared<TubeFrameState>(video, number);
  while (!in.done()) {
    const auto row = in.number<std::array<uint32_t, kSavedRowBytes / 4>>();
    in.require(row[0] < catalog.categories.size());
    frame->rows_.bytes += bytes_of<uint32_t>(row);
  }
  return frame;
}

void TubeFrameState::write(ByteWriter& out) const {
  out.number(video_);
  out.number<uint64_t>(number_);
  out.bytes += rows_.bytes;
}

void TubeFrameState::reserve(size_t rows) { rows_.bytes.reserve(rows * kSavedRowBytes); }

void TubeFrameState::add(const Table& table, size_t row, uint32_t slot, Side side) {
  const Corners box = table.corners(row);
  rows_.number(slot);
  rows_.number<uint32_t>(side == Side::kTruth ? 1 : 0);
  rows_.number(table.track.empty() ? 0 : table.track[row]);
  rows_.bytes += bytes_of<double>(
      std::array{box.x1, box.y1, box.x2, box.y2, side == Side::kTruth ? 0 : table.score[row]});
}

void TubeFrameState::append_to(Table& truth, Table& found) const {
  truth.boxes_are_corners = found.boxes_are_corners = true;
  for (ByteReader in(rows_.bytes, {}); !in.done();) {
    const auto [slot, is_truth] = in.number<std::array<uint32_t, 2>>();
    Table& table = is_truth != 0 ? truth : found;
    table.track.push_back(in.number<uint64_t>());
    table.add_row(table.intern_image(int64_t{number_}), table.intern_category(int64_t{slot}),
                  in.number<std::array<double, 4>>());
    table.score.push_back(in.number<double>());
  }
}

}  // namespace boresight::detail

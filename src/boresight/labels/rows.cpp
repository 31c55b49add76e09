// The columns of Rows.
#include <algorithm>
#include <bit>

#include "boresight/core/text.h"
#include "boresight/labels/complete.h"
#include "boresight/labels/shared_table.h"

namespace boresight {
namespace {

using detail::SharedTable;
using detail::StoredMask;
using detail::Table;

// `value(table, row)` for each row.
template <typename Value>
auto mapped(const Rows& rows, const Value& value) {
  const auto [table, numbers] = SharedTable::behind(rows);
  std::vector<decltype(value(*table, 0))> values;
  values.reserve(numbers.size());
  for (const uint32_t row : numbers) values.push_back(value(*table, row));
  return values;
}

// `stored(row)` is where a row's values lie, or null if they must be made by `write(row, out)`.
Array array_of(const Rows& rows, std::vector<size_t> shape, const auto& stored, const auto& write) {
  const auto [table, numbers] = SharedTable::behind(rows);
  size_t width = 1;
  for (const size_t extent : shape) width *= extent;
  shape.insert(shape.begin(), numbers.size());
  const double* const first = numbers.empty() ? nullptr : stored(numbers[0]);
  bool in_one_piece = first != nullptr;
  for (size_t i = 1; in_one_piece && i < numbers.size(); ++i)
    in_one_piece = stored(numbers[i]) == first + i * width;
  if (in_one_piece) return {std::move(shape), {first, numbers.size() * width}, table};
  const auto values = std::make_shared<std::vector<double>>(numbers.size() * width);
  for (size_t i = 0; i < numbers.size(); ++i) write(numbers[i], values->data() + i * width);
  return {std::move(shape), *values, values};
}

Array boxes_of(const Rows& rows, const Table& table, bool corners) {
  const auto as_stored = [&](size_t row) {
    return corners == table.boxes_are_corners && (table.flags[row] & detail::kNoBox) == 0;
  };
  detail::MaskCodec codec;
  return array_of(
      rows, {4}, [&](size_t row) { return as_stored(row) ? table.box[row].data() : nullptr; },
      [&](size_t row, double* out) {
        const detail::Box b = shown_box(table, row, codec);
        const detail::Corners c = corners_of(b);
        std::ranges::copy(as_stored(row) ? table.box[row]
                          : corners      ? std::array{c.x1, c.y1, c.x2, c.y2}
                                         : std::array{b.x, b.y, b.w, b.h},
                          out);
      });
}

Mask mask_of(const Table& table, size_t row) {
  PolygonMask rings;
  if (!table.has_mask(row)) return rings;
  const StoredMask& mask = table.mask[row];
  if (mask.form == StoredMask::kText) return RleMask{mask.height, mask.width, mask.text()};
  if (mask.form == StoredMask::kEdges) {
    const auto counts = detail::counts_from_edges(mask.edges(), mask.height * mask.width);
    return RleMask{mask.height, mask.width, {}, {counts.begin(), counts.end()}};
  }
  detail::for_each_ring(mask.polygons(), [&](std::span<const double> ring) {
    rings.emplace_back(ring.begin(), ring.end());
  });
  return rings;
}

std::vector<uint8_t> flagged(const Rows& rows, detail::RowFlag flag) {
  return mapped(rows, [&](const Table& table, size_t row) -> uint8_t {
    return (table.flags[row] & flag) != 0 ? 1 : 0;
  });
}

}  // namespace

std::vector<Id> Rows::image_ids() const {
  return mapped(*this, [](const Table& t, size_t row) { return t.image_ids[t.image[row]]; });
}

std::vector<Id> Rows::category_ids() const {
  return mapped(*this, [](const Table& t, size_t row) { return t.category_ids[t.category[row]]; });
}

Array Rows::boxes_xyxy() const { return boxes_of(*this, shared_->table, true); }
Array Rows::boxes_xywh() const { return boxes_of(*this, shared_->table, false); }

Array Rows::scores() const {
  const Table& table = shared_->table;
  if (table.score.size() != table.size()) return {};
  return array_of(
      *this, {}, [&](size_t row) { return &table.score[row]; },
      [&](size_t row, double* out) { *out = table.score[row]; });
}

Array Rows::areas() const {
  const Table& table = shared_->table;
  const auto given = [&](size_t row) {
    return !table.area.empty() && (table.flags[row] & detail::kNoArea) == 0;
  };
  detail::MaskCodec codec;
  return array_of(
      *this, {}, [&](size_t row) { return given(row) ? &table.area[row] : nullptr; },
      [&](size_t row, double* out) {
        *out = given(row) ? table.area[row] : derived_area(table, row, codec);
      });
}

std::vector<Mask> Rows::masks() const {
  return shared_->table.mask.empty() ? std::vector<Mask>() : mapped(*this, mask_of);
}

std::vector<uint8_t> Rows::mask_pixels(size_t row, uint32_t& height, uint32_t& width) const {
  if (row >= size()) detail::fail("there is no row {} among {}", row, size());
  const Table& table = shared_->table;
  row = rows_[row];
  if (!table.has_mask(row)) detail::fail("{}: there is no mask", table.where(row));
  const detail::ImageInfo& image = table.images[table.image[row]];
  height = table.mask[row].is_rle() ? table.mask[row].height : image.height;
  width = table.mask[row].is_rle() ? table.mask[row].width : image.width;
  detail::MaskCodec codec;
  const detail::EdgeView edges = row_mask(table, row, {.width = width, .height = height}, codec);
  std::vector<uint8_t> pixels(size_t{height} * width);
  for (size_t i = 0; i < edges.size(); i += 2) {
    for (size_t at = edges[i]; at < edges[i + 1]; ++at)
      pixels[at % height * width + at / height] = 1;
  }
  return pixels;
}

Array Rows::keypoints() const {
  const Table& table = shared_->table;
  if (table.keypoints.empty()) return {};
  size_t longest = 0;
  for (const uint32_t row : rows_) longest = std::max(longest, table.keypoints[row].size());
  // Rows without points take their shape from the first that has some.
  for (size_t row = 0; longest == 0 && row < table.size(); ++row)
    longest = table.keypoints[row].size();
  return array_of(
      *this, {longest / 3, 3},
      [&](size_t row) {
        return table.keypoints[row].size() == longest ? table.keypoints[row].data() : nullptr;
      },
      [&](size_t row, double* out) { std::ranges::copy(table.keypoints[row], out); });
}

Array Rows::rotated_boxes() const {
  const Table& table = shared_->table;
  if (table.quad.empty()) return {};
  return array_of(
      *this, {4, 2}, [&](size_t row) { return table.quad[row].data(); },
      [&](size_t row, double* out) { std::ranges::copy(table.quad[row], out); });
}

std::vector<int64_t> Rows::track_ids() const {
  if (shared_->table.track.empty()) return {};
  return mapped(*this,
                [](const Table& t, size_t row) { return static_cast<int64_t>(t.track[row] - 1); });
}

std::vector<uint8_t> Rows::crowd() const { return flagged(*this, detail::kCrowd); }
std::vector<uint8_t> Rows::ignore() const { return flagged(*this, detail::kIgnore); }

std::vector<int64_t> Rows::difficulty() const {
  if (shared_->table.too_hard.empty()) return {};
  return mapped(
      *this, [](const Table& t, size_t row) -> int64_t { return std::popcount(t.too_hard[row]); });
}

}  // namespace boresight

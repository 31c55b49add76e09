#include "boresight/labels/instances.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "boresight/core/error.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/geometry/keypoints.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

StoredMask store_mask(const Mask& mask, MaskCodec& codec, Arena& arena) {
  if (const auto* dense = std::get_if<PixelMask>(&mask)) {
    check_interrupt();
    return MaskCodec::store_dense(
        {dense->pixels, dense->height, dense->width, dense->row_stride, dense->column_stride},
        arena);
  }
  std::vector<double> numbers;
  if (const auto* rle = std::get_if<RleMask>(&mask)) {
    if (rle->counts.empty()) return codec.store_text(rle->text, rle->height, rle->width, arena);
    numbers.assign(rle->counts.begin(), rle->counts.end());
    return codec.store_counts(numbers, rle->height, rle->width, arena);
  }
  for (const std::vector<double>& ring : std::get<PolygonMask>(mask)) {
    numbers.push_back(static_cast<double>(ring.size()));
    numbers.insert(numbers.end(), ring.begin(), ring.end());
  }
  return MaskCodec::store_polygons(numbers, arena);
}

// The number of rows, once all the arrays agree on it.
size_t count_rows(const Ids& image_ids, const Instances& rows, Side side,
                  const std::string& source) {
  const auto refuse = [&](const std::string& problem) {
    fail("{}{}: {}", source, image_ids.size() == 1 ? " of image " + show(image_ids[0]) : "",
         problem);
  };
  const bool truth = side == Side::kTruth;
  if (!rows.boxes_xyxy.empty() && !rows.boxes_xywh.empty())
    refuse("give boxes_xyxy or boxes_xywh, not both");
  if (truth ? !rows.scores.empty()
            : rows.areas.size() + rows.crowd.size() + rows.ignore.size() + rows.difficulty.size() >
                  0) {
    refuse("scores are for detections, and areas, crowd, ignore and difficulty for ground truth");
  }
  const size_t count = truth ? rows.category_ids.size() : rows.scores.size();
  const auto check = [&](const char* name, size_t size, size_t each) {
    if (size == 0 || (count > 0 && size == count * each)) return;
    if (count == 0)
      refuse(str("there are {} but no {}; give one for each", name,
                 truth ? "category_ids" : "scores"));
    refuse(str("{} has {} for {}; give {} for each", name, counted(size, "value"),
               counted(count, truth ? "category id" : "score"), each));
  };
  check("boxes_xyxy", rows.boxes_xyxy.size(), 4);
  check("boxes_xywh", rows.boxes_xywh.size(), 4);
  check("category_ids", rows.category_ids.size(), 1);
  check("masks", rows.masks.size(), 1);
  check("areas", rows.areas.size(), 1);
  check("crowd", rows.crowd.size(), 1);
  check("ignore", rows.ignore.size(), 1);
  check("track_ids", rows.track_ids.size(), 1);
  check("difficulty", rows.difficulty.size(), 1);
  check("keypoints", rows.keypoints.size(),
        3 * std::max<size_t>(1, rows.keypoints.size() / 3 / std::max<size_t>(count, 1)));
  check("rotated_boxes", rows.rotated_boxes.size(),
        rows.rotated_boxes.size() == 5 * count ? 5 : kQuadNumbers);
  if (image_ids.size() != 1 && image_ids.size() != count) {
    refuse(str("there are {} for {}; give one in all, or one for each",
               counted(image_ids.size(), "image id"), counted(count, "row")));
  }
  if (count > 0 && rows.boxes_xyxy.empty() && rows.boxes_xywh.empty() && rows.masks.empty() &&
      rows.keypoints.empty() && rows.rotated_boxes.empty()) {
    refuse("give boxes_xyxy, boxes_xywh, masks, keypoints or rotated_boxes");
  }
  return count;
}

void check_finite(const Table& table, const char* name, std::span<const double> values) {
  // Only an exponent of all ones carries into the sign, so one pass without branches finds any.
  uint64_t carries = 0;
  for (const double value : values)
    carries |= (std::bit_cast<uint64_t>(value) & INT64_MAX) + (uint64_t{1} << 52);
  for (size_t i = 0; carries >> 63 != 0 && i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    fail("{}: {} holds {}; every number must be finite. Has the model diverged?",
         table.where(i / (values.size() / table.size())), name, values[i]);
  }
}

void store_keypoints(Table& table, std::span<const double> values, Side side) {
  const std::span<const double> kept = table.arena.copy(values);
  const size_t width = values.size() / table.size();
  for (size_t row = 0; row < table.size(); ++row) {
    table.keypoints.push_back(kept.subspan(row * width, width));
    if (side == Side::kTruth && !any_visible(table.keypoints[row]))
      table.flags[row] |= kNoKeypoints;
  }
}

void store_quads(Table& table, std::span<const double> values) {
  const std::span<double> kept = table.arena.allocate<double>(kQuadNumbers * table.size());
  const size_t width = values.size() / table.size();
  for (size_t row = 0; row < table.size(); ++row) {
    const std::span<const double> given = values.subspan(row * width, width);
    const std::span<double> quad = kept.subspan(row * kQuadNumbers, kQuadNumbers);
    if (width == kQuadNumbers) {
      std::ranges::copy(given, quad.begin());
    } else {
      std::ranges::copy(quad_of({given[0], given[1], given[2], given[3], given[4]}), quad.begin());
    }
    table.quad.emplace_back(quad);
  }
}

Table table_of_joints(Table table, const Ids& image_ids, const Instances& rows, Side side) {
  const size_t count = image_ids.size();
  if (count == 0 || rows.joints.size() % (3 * count) != 0 ||
      (!rows.ignore.empty() && rows.ignore.size() != count)) {
    fail("{}: there are {} in joints for {}; give J x 3 values, and at most one flag, for each id",
         table.source, counted(rows.joints.size(), "value"), counted(count, "id"));
  }
  if (rows.boxes_xyxy.size() + rows.boxes_xywh.size() + rows.masks.size() + rows.keypoints.size() >
      0)
    fail("{}: joints cannot be given with boxes, masks or keypoints", table.source);
  const size_t width = rows.joints.size() / count;
  const std::span<double> kept = table.arena.copy(rows.joints);
  for (size_t row = 0; row < count; ++row) {
    const bool invalid = !rows.ignore.empty() && rows.ignore[row] != 0;
    // An invalid pose is often filled with NaN.
    if (invalid) std::fill_n(&kept[row * width], width, 0);
    table.add_row(table.intern_image(image_ids[row]), table.intern_category(kClassless), {},
                  kNoBox | (invalid ? kIgnore : 0));
    table.keypoints.emplace_back(kept.subspan(row * width, width));
  }
  for (ImageInfo& image : table.images) image.listed = true;
  if (side == Side::kDetections) table.score.resize(count, 1);
  check_finite(table, "joints", kept);
  return table;
}

}  // namespace

Table table_from(const Ids& image_ids, const Instances& rows, Side side) {
  Table table{.source = side == Side::kTruth ? "ground truth" : "detections", .row_noun = "row"};
  if (!rows.joints.empty()) return table_of_joints(std::move(table), image_ids, rows, side);
  const size_t count = count_rows(image_ids, rows, side, table.source);
  if (image_ids.size() == 1) table.list_image(image_ids[0]);
  if (count == 0) return table;

  table.boxes_are_corners = !rows.boxes_xyxy.empty();
  const std::span<const double> boxes = table.boxes_are_corners ? rows.boxes_xyxy : rows.boxes_xywh;
  table.categories.reserve(std::min<size_t>(count, 128));
  table.category_ids.reserve(std::min<size_t>(count, 80));
  table.image.resize(count, 0);
  table.category.resize(count);
  table.box.resize(count);
  table.flags.resize(count, boxes.empty() ? kNoBox : 0);
  prefault(std::as_bytes(std::span(table.box)));
  if (boxes.empty()) {
    std::ranges::fill(table.box, std::array<double, 4>{});
  } else {
    std::memcpy(table.box.data(), boxes.data(), boxes.size_bytes());
  }
  for (size_t row = 0; row < count; ++row) {
    if (image_ids.size() > 1) {
      table.image[row] = image_ids.integers().empty()
                             ? table.intern_image(image_ids[row])
                             : table.intern_image(image_ids.integers()[row]);
    }
    const Ids& classes = rows.category_ids;
    table.category[row] = classes.integers().empty()
                              ? table.intern_category(classes.empty() ? kClassless : classes[row])
                              : table.intern_category(classes.integers()[row]);
    if (side == Side::kDetections) continue;
    if (rows.areas.empty()) table.flags[row] |= kNoArea;
    if (!rows.crowd.empty() && rows.crowd[row] != 0) table.flags[row] |= kCrowd;
    if (!rows.ignore.empty() && rows.ignore[row] != 0) table.flags[row] |= kIgnore;
  }
  for (ImageInfo& image : table.images) image.listed = true;
  check_finite(table, table.boxes_are_corners ? "boxes_xyxy" : "boxes_xywh", boxes);
  check_finite(table, "scores", rows.scores);
  check_finite(table, "areas", rows.areas);
  check_finite(table, "keypoints", rows.keypoints);
  check_finite(table, "rotated_boxes", rows.rotated_boxes);
  if (!rows.rotated_boxes.empty()) store_quads(table, rows.rotated_boxes);
  append(table.score, rows.scores);
  append(table.area, rows.areas);
  for (const int64_t id : rows.track_ids) table.track.push_back(id < 0 ? 0 : uint64_t{1} + id);
  for (const int64_t level : rows.difficulty) {
    if (level < 0 || level > 3) {
      fail("{}: difficulty is {}; give 0 (easy), 1 (medium), 2 (hard) or 3 (never counted)",
           table.where(table.too_hard.size()), level);
    }
    table.too_hard.push_back((1 << level) - 1);
  }
  if (!rows.keypoints.empty()) store_keypoints(table, rows.keypoints, side);
  MaskCodec codec;
  for (const Mask& mask : rows.masks) {
    try {
      table.mask.push_back(store_mask(mask, codec, table.arena));
    } catch (const InvalidInput& error) {
      fail("{}: {}", table.where(table.mask.size()), error.what());
    }
  }
  return table;
}

void append_rows(Table& table, Table rows) {
  if (table.in_fractions && !rows.in_fractions && rows.size() > 0) {
    fail("{}: its coordinates are fractions, so pixels cannot be added; read it with `image_dir`",
         table.source);
  }
  if (table.size() == 0) table.boxes_are_corners = rows.boxes_are_corners;
  if (rows.size() > 0 && table.boxes_are_corners != rows.boxes_are_corners) {
    Table& cornered = table.boxes_are_corners ? table : rows;
    cornered.boxes_are_corners = false;
    for (auto& b : cornered.box) b = {b[0], b[1], b[2] - b[0], b[3] - b[1]};
  }
  table.append(rows);
  table.arena.absorb(std::move(rows.arena));
}

}  // namespace boresight::detail

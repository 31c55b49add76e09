#include "boresight/compat/torchmetrics/batch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail::torchmetrics {
namespace {

// To `digits` significant bits, with ties to even.
double rounded_to(double value, int digits) {
  const int dropped = std::numeric_limits<double>::digits - digits;
  if (dropped == 0) return value;
  auto bits = std::bit_cast<uint64_t>(value);
  bits += (uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<double>(bits >> dropped << dropped);
}

void check_lengths(const Rows& rows, size_t images, const Options& options) {
  const size_t count = std::accumulate(rows.counts.begin(), rows.counts.end(), size_t{0});
  const auto fits = [&](const auto& column) { return column.empty() || column.size() == count; };
  const auto is_width = [](int digits) { return digits > 0 && digits <= 53; };
  if (count >= kNone || rows.counts.size() != images || rows.labels.size() != count ||
      rows.boxes.size() != (options.boxes ? 4 * count : 0) ||
      rows.box_digits.size() != (options.boxes ? images : 0) ||
      rows.masks.size() != (options.masks ? count : 0) || !fits(rows.scores) ||
      !fits(rows.crowds) || !fits(rows.areas) || !std::ranges::all_of(rows.box_digits, is_width)) {
    fail("{}: its columns differ in length; give each key one entry for each label", rows.name);
  }
}

void check_values(const Rows& rows) {
  for (size_t row = 0; row < rows.labels.size(); ++row) {
    const double label = rows.labels[row];
    if (label >= INT32_MIN && label <= INT32_MAX && label == static_cast<int32_t>(label)) continue;
    fail("{} is {}; a label must be a whole number that fits 32 bits", rows.where("labels", row),
         label);
  }
  const auto refuse = [&](const char* key, const std::vector<double>& values, size_t step,
                          const auto& is_bad) {
    const auto bad = std::ranges::find_if(values, is_bad);
    if (bad == values.end()) return;
    fail("{} holds {}; leave such rows out, or look for an overflow in the model or the data",
         rows.where(key, (bad - values.begin()) / step), *bad);
  };
  refuse("boxes", rows.boxes, 4, [](double value) { return !std::isfinite(value); });
  refuse("scores", rows.scores, 1, [](double value) { return std::isnan(value); });
  refuse("iscrowd", rows.crowds, 1, [](double value) { return std::isnan(value); });
}

void convert_boxes(Rows& rows, BoxFormat format) {
  if (format == BoxFormat::kXywh) return;
  double* box = rows.boxes.data();
  for (size_t image = 0; image < rows.box_digits.size(); ++image) {
    const int digits = rows.box_digits[image];
    for (uint32_t row = 0; row < rows.counts[image]; ++row, box += 4) {
      for (size_t axis = 0; axis < 2; ++axis) {
        double low = box[axis];
        double high = box[axis + 2];
        if (format == BoxFormat::kCxcywh) {
          low = rounded_to(box[axis] - 0.5 * box[axis + 2], digits);
          high = rounded_to(box[axis] + 0.5 * box[axis + 2], digits);
        }
        box[axis] = low;
        box[axis + 2] = rounded_to(high - low, digits);
      }
    }
  }
}

std::string warning_about_boxes(const Rows& rows) {
  for (size_t at = 0; at < rows.boxes.size(); at += 4) {
    if (std::min(rows.boxes[at + 2], rows.boxes[at + 3]) >= 0) continue;
    return str("{} has a negative width or height, so it overlaps nothing. Check box_format.",
               rows.where("boxes", at / 4));
  }
  return {};
}

void check_mask_sizes(const Batch& batch) {
  size_t found = 0;
  size_t object = 0;
  for (size_t image = 0; image < batch.preds.counts.size(); ++image) {
    if (batch.preds.counts[image] > 0 && batch.target.counts[image] > 0) {
      const StoredMask& ours = batch.preds.masks[found];
      const StoredMask& theirs = batch.target.masks[object];
      if (ours.height != theirs.height || ours.width != theirs.width) {
        fail(
            "preds[{0}][\"masks\"] are {1} by {2} pixels, but target[{0}][\"masks\"] are {3} by "
            "{4}; resize them to one size",
            image, ours.height, ours.width, theirs.height, theirs.width);
      }
    }
    found += batch.preds.counts[image];
    object += batch.target.counts[image];
  }
}

Table table_of(const Rows& rows, size_t first_image) {
  const size_t count = rows.labels.size();
  Table table{.source = rows.name, .arena = rows.arena};
  table.image.reserve(count);
  for (size_t image = 0; image < rows.counts.size(); ++image) {
    ImageInfo& info = table.list_image(first_image + image);
    if (!rows.masks.empty() && rows.counts[image] > 0) {
      info.height = rows.masks[table.size()].height;
      info.width = rows.masks[table.size()].width;
    }
    table.image.resize(table.size() + rows.counts[image], image);
  }
  table.category.resize(count);
  table.box.resize(count, {});
  table.flags.resize(count, 0);
  for (size_t row = 0; row < count; ++row) {
    table.category[row] = table.intern_category(static_cast<int64_t>(rows.labels[row]));
    if (!rows.boxes.empty()) std::copy_n(&rows.boxes[4 * row], 4, table.box[row].begin());
    if (!rows.crowds.empty() && rows.crowds[row] != 0) table.flags[row] = kCrowd;
  }
  append(table.score, rows.scores);
  append(table.mask, rows.masks);
  return table;
}

}  // namespace

void Rows::add_masks(std::span<const DenseMask> dense, size_t threads) {
  constexpr size_t kPixelsWorthAThread = size_t{1} << 20;
  if (dense.empty()) return;
  const size_t pixels = dense.size() * dense[0].height * dense[0].width;
  std::vector<Arena> arenas(std::clamp<size_t>(pixels / kPixelsWorthAThread, 1, threads) - 1);
  const size_t first = masks.size();
  masks.resize(first + dense.size());
  parallel_for(dense.size(), arenas.size() + 1, [&](size_t i, size_t worker) {
    masks[first + i] = MaskCodec::store_dense(dense[i], worker == 0 ? arena : arenas[worker - 1]);
  });
  for (Arena& other : arenas) arena.absorb(std::move(other));
}

std::string Rows::where(std::string_view key, size_t row) const {
  size_t image = 0;
  while (row >= counts[image]) row -= counts[image++];
  return str("{}[{}][\"{}\"][{}]", name, image, key, row);
}

std::string prepare(Batch& batch, const Options& options) {
  if (batch.preds.scores.size() != batch.preds.labels.size())
    fail("preds: give one score for each label");
  std::string warning;
  for (Rows* rows : {&batch.target, &batch.preds}) {
    check_lengths(*rows, batch.preds.counts.size(), options);
    check_values(*rows);
    convert_boxes(*rows, options.box_format);
    if (warning.empty()) warning = warning_about_boxes(*rows);
  }
  if (options.masks) check_mask_sizes(batch);
  return warning;
}

Tables tables_of(const Batch& batch, size_t first_image) {
  Tables tables{table_of(batch.preds, first_image), table_of(batch.target, first_image)};
  auto& [found, objects] = tables;
  for (const Id& label : found.category_ids.ids()) objects.intern_category(label);
  for (CategoryInfo& category : objects.categories) category.listed = true;
  for (size_t image = 0; image < objects.images.size(); ++image) {
    if (batch.target.counts[image] == 0) objects.images[image] = found.images[image];
  }
  // An object's area is its mask's wherever there are masks, even while boxes are scored.
  const std::vector<double>& given = batch.target.areas;
  for (size_t row = 0; row < objects.size(); ++row) {
    const double derived = objects.mask.empty() ? objects.xywh(row).area() : objects.mask[row].area;
    objects.area.push_back(!given.empty() && given[row] > 0 ? given[row] : derived);
  }
  return tables;
}

}  // namespace boresight::detail::torchmetrics

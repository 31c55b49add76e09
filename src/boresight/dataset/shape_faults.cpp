#include "boresight/dataset/shape_faults.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool same_mask(const Table& table, size_t a, size_t b) {
  if (!table.has_mask(a) || !table.has_mask(b)) return table.has_mask(a) == table.has_mask(b);
  const StoredMask& one = table.mask[a];
  const StoredMask& other = table.mask[b];
  if (one.form != other.form) return false;
  if (one.form == StoredMask::kText) return one.text() == other.text();
  return one.is_rle() ? std::ranges::equal(one.edges(), other.edges())
                      : std::ranges::equal(one.polygons(), other.polygons());
}

bool same_object(const Table& table, size_t a, size_t b) {
  return table.box[a] == table.box[b] && table.image[a] == table.image[b] &&
         table.category[a] == table.category[b] && table.area_of(a) == table.area_of(b) &&
         (table.track.empty() || table.track[a] == table.track[b]) &&
         std::ranges::equal(table.pose(a), table.pose(b)) &&
         std::ranges::equal(table.quad_at(a), table.quad_at(b)) && same_mask(table, a, b);
}

// Finds the rows that repeat an earlier one, in a flat hash table.
class Repeats {
 public:
  Repeats(const Table& table, size_t rows)
      : table_(table), slots_(std::bit_ceil(2 * rows + 2), kNone) {}

  bool seen_before(uint32_t row) {
    uint64_t hash = uint64_t{table_.image[row]} << 32 | table_.category[row];
    const auto mix = [&](uint64_t bits) {
      hash = std::rotl((hash ^ bits) * 0x9E3779B97F4A7C15, 31);
    };
    for (const double value : table_.box[row]) mix(std::bit_cast<uint64_t>(value));
    mix(table_.track.empty() ? 0 : table_.track[row]);
    // Rows that differ only in their masks or poses collide, and must not make this quadratic.
    constexpr size_t kMostProbes = 64;
    for (size_t probe = 0; probe < kMostProbes; ++probe) {
      uint32_t& slot = slots_[(hash + probe) & (slots_.size() - 1)];
      if (slot == kNone) {
        slot = row;
        break;
      }
      if (same_object(table_, slot, row)) return true;
    }
    return false;
  }

 private:
  const Table& table_;
  std::vector<uint32_t> slots_;
};

bool is_off_image(const Table& truth, size_t row, const Box& box) {
  const ImageInfo& image = truth.images[truth.image[row]];
  if (!truth.in_fractions && (image.width == 0 || image.height == 0)) return false;
  if (!truth.track.empty() && truth.track[row] != 0) return false;
  const double x = box.x + box.w / 2;
  const double y = box.y + box.h / 2;
  return x < 0 || y < 0 || x > (truth.in_fractions ? 1 : image.width) ||
         y > (truth.in_fractions ? 1 : image.height);
}

std::vector<ShapeFault> faults_among(const Table& truth, std::span<const uint32_t> rows) {
  std::vector<ShapeFault> faults;
  Repeats repeats(truth, rows.size());
  for (const uint32_t row : rows) {
    if ((truth.flags[row] & (kCrowd | kIgnore | kNoBox)) != 0) continue;
    const Box box = truth.xywh(row);
    if (std::min({box.w, box.h, truth.area_of(row)}) < 0) {
      faults.push_back({ShapeFault::kReversed, row});
    } else if (box.w == 0 || box.h == 0) {
      faults.push_back({ShapeFault::kEmpty, row});
    } else if (is_off_image(truth, row, box)) {
      faults.push_back({ShapeFault::kOffImage, row});
    } else if (repeats.seen_before(row)) {
      faults.push_back({ShapeFault::kRepeated, row});
    }
  }
  return faults;
}

}  // namespace

std::vector<ShapeFault> find_shape_faults(const Table& truth, size_t threads) {
  // Repeats are in one image, so the images are shared out.
  const size_t parts = truth.size() < 4096 ? 1 : std::bit_floor(std::min<size_t>(threads, 8));
  std::vector<std::vector<ShapeFault>> found(parts);
  parallel_for(parts, threads, [&](size_t part, size_t) {
    Column<uint32_t> rows(truth.size());
    size_t count = 0;
    for (uint32_t row = 0; row < truth.size(); ++row) {
      rows[count] = row;
      count += (truth.image[row] & (parts - 1)) == part ? 1 : 0;
    }
    found[part] = faults_among(truth, std::span(rows).first(count));
  });
  std::vector<ShapeFault> faults;
  for (const auto& own : found) faults.insert(faults.end(), own.begin(), own.end());
  std::ranges::sort(faults, {}, &ShapeFault::row);
  return faults;
}

std::string describe(const ShapeFault& fault, const Table& truth) {
  constexpr const char* kProblems[] = {
      ("its width, height or area is negative, as for a box drawn from right to left; put its "
       "corners in order"),
      "its box is empty; remove it",
      "its box lies mostly outside the image; correct it, or the image's size",
      "it is an exact duplicate of an earlier object; remove it"};
  return str("{}: {}", truth.where(fault.row), kProblems[fault.kind]);
}

bool holds_rotated_boxes(const Table& table) {
  if (!table.boxes_from_centres) return false;
  size_t parallelograms = 0;
  bool turned = false;
  for (size_t row = 0; row < table.size(); ++row) {
    if (!table.has_mask(row) || table.mask[row].polygons().size() != 9) return false;
    const std::span<const double> p = table.mask[row].polygons().subspan(1);
    const Box box = table.xywh(row);
    const double slack = 0.05 * (box.w + box.h);
    if (std::abs(p[0] + p[4] - p[2] - p[6]) + std::abs(p[1] + p[5] - p[3] - p[7]) <= slack)
      ++parallelograms;
    turned |= std::min(std::abs(p[0] - p[2]), std::abs(p[1] - p[3])) > 0.01 * slack;
  }
  // Clipping at the image's edge bends some.
  return turned && 2 * parallelograms >= table.size();
}

}  // namespace boresight::detail

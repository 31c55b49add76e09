#include "boresight/compat/runs.h"

#include <cmath>
#include <cstring>

#include "boresight/core/text.h"
#include "boresight/geometry/rle_text.h"

namespace boresight::detail {
namespace {

Edges edges_in_both(EdgeView a, EdgeView b) {
  Edges both;
  while (!a.empty() && !b.empty()) {
    const uint32_t start = std::max(a[0], b[0]);
    const uint32_t end = std::min(a[1], b[1]);
    if (start < end) both.insert(both.end(), {start, end});
    EdgeView& finished = a[1] == end ? a : b;
    finished = finished.subspan(2);
  }
  return mask_union(both, {});  // Joins runs that touch.
}

// fmin and fmax pass over a NaN, so a box of NaNs overlaps everything.
double iou_despite_nan(const Box& found, const Box& object, bool crowd) {
  const double w = std::fmin(found.x + found.w, object.x + object.w) - std::fmax(found.x, object.x);
  const double h = std::fmin(found.y + found.h, object.y + object.h) - std::fmax(found.y, object.y);
  if (w <= 0 || h <= 0) return 0;
  return w * h / (crowd ? found.area() : found.area() + object.area() - w * h);
}

std::vector<Box> tight_boxes(std::span<const RunMask> masks) {
  std::vector<Box> boxes;
  for (const RunMask& mask : masks) boxes.push_back(mask.box());
  return boxes;
}

}  // namespace

RunMask RunMask::blank(double height, double width) {
  if (!(height >= 0 && width >= 0 && std::max({height, width, height * width}) <= kMaxMaskPixels))
    fail("the mask's size is [{}, {}], and the limit is {} pixels", height, width, kMaxMaskPixels);
  RunMask mask{static_cast<uint32_t>(height), static_cast<uint32_t>(width)};
  mask.pixels = mask.height * mask.width;
  return mask;
}

void RunMask::set_text(std::string_view text) {
  thread_local RleTextDecoder decoder;
  const auto decoded = decoder.decode(text);
  if (!decoded || decoded->pixels > kMaxMaskPixels) {
    fail("the mask's counts, {}, are not COCO's compressed RLE; encode it again",
         quote(text.substr(0, 40)));
  }
  edges.assign(decoded->edges.begin(), decoded->edges.end());
  pixels = decoded->pixels;
}

std::string RunMask::text() const { return encode_rle_text(counts_from_edges(edges, pixels)); }

std::vector<uint32_t> counts_of_bytes(std::span<const uint8_t> bytes, bool& mixed) {
  std::vector<uint32_t> counts;
  uint8_t value = 0;
  for (size_t start = 0, at = 0;; start = at) {
    const uint64_t eight = value * uint64_t{0x0101010101010101};
    while (at + 8 <= bytes.size() && std::memcmp(&bytes[at], &eight, 8) == 0) at += 8;
    while (at < bytes.size() && bytes[at] == value) ++at;
    counts.push_back(at - start);
    if (at == bytes.size()) return counts;
    mixed = mixed || (value != 0 && bytes[at] != 0);
    value = bytes[at];
  }
}

void paint_runs(const RunMask& mask, std::span<uint8_t> zeros) {
  if (mask.pixels > zeros.size()) {
    fail("Invalid RLE mask representation: its runs add up to {} pixels, but its size is [{}, {}]",
         mask.pixels, mask.height, mask.width);
  }
  for (size_t i = 0; i < mask.edges.size(); i += 2)
    std::fill(zeros.begin() + mask.edges[i], zeros.begin() + mask.edges[i + 1], 1);
}

RunMask merge_runs(std::span<const RunMask> masks, bool intersect) {
  if (masks.empty()) return {};
  RunMask merged = masks[0];
  for (const RunMask& mask : masks.subspan(1)) {
    if (mask.height != merged.height || mask.width != merged.width) return {};
    merged.edges =
        intersect ? edges_in_both(merged.edges, mask.edges) : mask_union(merged.edges, mask.edges);
    merged.pixels = std::max(merged.pixels, mask.pixels);
  }
  return merged;
}

std::vector<double> pairwise_iou(std::span<const Box> found, std::span<const Box> objects,
                                 std::span<const uint8_t> crowd) {
  std::vector<double> ious;
  ious.reserve(found.size() * objects.size());
  for (size_t o = 0; o < objects.size(); ++o) {
    for (const Box& box : found) ious.push_back(iou_despite_nan(box, objects[o], crowd[o] != 0));
  }
  return ious;
}

std::vector<double> pairwise_iou(std::span<const RunMask> found, std::span<const RunMask> objects,
                                 std::span<const uint8_t> crowd) {
  std::vector<double> ious = pairwise_iou(tight_boxes(found), tight_boxes(objects), crowd);
  for (size_t i = 0; i < ious.size(); ++i) {
    if (ious[i] == 0) continue;
    const RunMask& mask = found[i % found.size()];
    const RunMask& object = objects[i / found.size()];
    ious[i] = mask.height != object.height || mask.width != object.width
                  ? -1
                  : mask_iou(mask_overlap(mask.edges, object.edges), mask_area(mask.edges),
                             mask_area(object.edges), crowd[i / found.size()] != 0);
  }
  return ious;
}

}  // namespace boresight::detail

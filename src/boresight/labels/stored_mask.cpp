#include "boresight/labels/stored_mask.h"

#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool is_count(double value) {
  return value >= 0 && value <= kMaxMaskPixels && value == static_cast<uint32_t>(value);
}

void check_mask_size(double height, double width) {
  if (!is_count(height) || !is_count(width) || height * width > kMaxMaskPixels) {
    fail("the mask's size is [{}, {}]; it must be two whole numbers, and the limit is {} pixels",
         height, width, kMaxMaskPixels);
  }
}

void check_run_total(uint64_t pixels, double height, double width) {
  check_mask_size(height, width);
  if (static_cast<double>(pixels) != height * width) {
    fail(
        "the mask's run lengths add up to {} pixels, but its size [{}, {}] has {}; encode it again",
        pixels, height, width, height * width);
  }
}

template <typename T>
StoredMask stored(StoredMask::Form form, std::span<const T> values, Arena& arena) {
  if (values.size() > UINT32_MAX) fail("the mask has more than {} values", UINT32_MAX);
  return {arena.copy(values).data(), static_cast<uint32_t>(values.size()), form};
}

StoredMask measured(StoredMask mask, EdgeView edges, uint32_t area, double height, double width) {
  mask.height = static_cast<uint32_t>(height);
  mask.width = static_cast<uint32_t>(width);
  mask.area = area;
  mask.first = edges.empty() ? 0 : edges.front();
  mask.end = edges.empty() ? 0 : edges.back();
  return mask;
}

StoredMask stored_edges(EdgeView edges, double height, double width, Arena& arena) {
  return measured(stored(StoredMask::kEdges, edges, arena), edges, mask_area(edges), height, width);
}

}  // namespace

StoredMask StoredMask::copy_in(Arena& arena) const {
  StoredMask copy = *this;
  if (form == kText) copy.data = arena.copy<char>(text()).data();
  if (form == kEdges) copy.data = arena.copy(edges()).data();
  if (form == kPolygons) copy.data = arena.copy(polygons()).data();
  return copy;
}

StoredMask MaskCodec::store_text(std::string_view text, double height, double width, Arena& arena) {
  return store_padded_text(decoder_.pad(text), height, width, arena);
}

StoredMask MaskCodec::store_padded_text(std::string_view text, double height, double width, Arena& arena) {
  const auto decoded = decoder_.decode_padded(text);
  if (!decoded) {
    fail("the mask's counts, {}, are not COCO's compressed RLE{}", quote(text.substr(0, 40)),
         text.starts_with("b'") ? "; write counts.decode(), not str(counts)" : "; encode it again");
  }
  check_run_total(decoded->pixels, height, width);
  return measured(stored<char>(StoredMask::kText, text, arena), decoded->edges, decoded->area,
                  height, width);
}

StoredMask MaskCodec::store_counts(std::span<const double> counts, double height, double width,
                                   Arena& arena) {
  counts_.clear();
  for (const double count : counts) {
    if (!is_count(count)) {
      fail("the mask has the run length {}; each must be a whole number from 0 to the limit of {}",
           count, kMaxMaskPixels);
    }
    counts_.push_back(static_cast<uint32_t>(count));
  }
  check_run_total(edges_from_counts(counts_, edges_), height, width);
  return stored_edges(edges_, height, width, arena);
}

StoredMask MaskCodec::store_dense(const DenseMask& mask, Arena& arena) {
  check_mask_size(mask.height, mask.width);
  return stored_edges(edges_from_dense(mask), mask.height, mask.width, arena);
}

StoredMask MaskCodec::store_polygons(std::span<const double> packed, Arena& arena) {
  size_t rings = 0;
  size_t longest = 0;
  for_each_ring(packed, [&](std::span<const double> ring) {
    for (const double value : ring) check_polygon_coordinate(value);
    ++rings;
    longest = std::max(longest, ring.size());
  });
  if (rings >= 3 && longest > 0 &&
      longest <= 2) {  // Not rings, but the points or the numbers of one.
    std::vector<double> joined = {static_cast<double>(packed.size() - rings)};
    for_each_ring(packed,
                  [&](auto part) { joined.insert(joined.end(), part.begin(), part.end()); });
    return stored<double>(StoredMask::kPolygons, joined, arena);
  }
  return packed.empty() ? StoredMask{} : stored(StoredMask::kPolygons, packed, arena);
}

EdgeView MaskCodec::expand(const StoredMask& mask, uint32_t height, uint32_t width) {
  if (mask.form == StoredMask::kText) return decoder_.decode(mask.text())->edges;
  if (mask.form != StoredMask::kPolygons) return mask.edges();
  if (height == 0 || width == 0) {
    fail(
        "its image has no width and height, which are needed to draw it; add them to the ground "
        "truth");
  }
  check_mask_size(height, width);
  return rasterizer_.rasterize(mask.polygons(), height, width);
}

EdgeView MaskCodec::expand(const Box& box, uint32_t height, uint32_t width) {
  const Corners c = corners_of(box);
  const double ring[] = {8, c.x1, c.y1, c.x1, c.y2, c.x2, c.y2, c.x2, c.y1};
  return expand(StoredMask{ring, std::size(ring), StoredMask::kPolygons}, height, width);
}

}  // namespace boresight::detail

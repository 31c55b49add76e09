// Binary masks as runs of pixels, numbered column by column as in COCO.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "boresight/geometry/box.h"

namespace boresight::detail {

/// The most pixels in a mask, and so the longest run: COCO's counts have 32 bits.
inline constexpr uint64_t kMaxMaskPixels = UINT32_MAX;

/// The pixels at which a mask switches on and off: its foreground is [e0, e1), [e2, e3) and so on.
/// The count is even, and the values never fall.
using Edges = std::vector<uint32_t>;
using EdgeView = std::span<const uint32_t>;

/// From COCO's counts, which start with background. Returns their sum; the edges mean nothing
/// unless that is the mask's size.
uint64_t edges_from_counts(std::span<const uint32_t> counts, Edges& edges);
[[nodiscard]] std::vector<uint32_t> counts_from_edges(EdgeView edges, uint32_t pixels);

/// A byte per pixel, with any strides. Every value but 0 is foreground.
struct DenseMask {
  const uint8_t* pixels;
  uint32_t height, width;
  ptrdiff_t row_stride, column_stride;
};
[[nodiscard]] Edges edges_from_dense(const DenseMask& mask);

[[nodiscard]] uint32_t mask_area(EdgeView edges);
/// The tight box, or zeros for an empty mask.
[[nodiscard]] Box mask_box(EdgeView edges, uint32_t height);
/// The number of pixels in both.
[[nodiscard]] uint32_t mask_overlap(EdgeView a, EdgeView b);
[[nodiscard]] Edges mask_union(EdgeView a, EdgeView b);

/// COCO's IoU from pixel counts. For a crowd, the share of the detection inside it.
[[nodiscard]] inline double mask_iou(uint32_t overlap, uint32_t found, uint32_t object,
                                     bool crowd) {
  return overlap == 0 ? 0
                      : static_cast<double>(overlap) / (crowd ? found : found + object - overlap);
}

}  // namespace boresight::detail

// The arithmetic of pycocotools.mask, down to what it does with NaN and with unlike sizes.
#pragma once

#include <string>
#include <string_view>

#include "boresight/geometry/mask.h"

namespace boresight::detail {

/// As in the reference, the runs need not add up to the size.
struct RunMask {
  uint32_t height = 0;
  uint32_t width = 0;
  Edges edges;
  uint32_t pixels = 0;  ///< The sum of the runs.

  /// Throws InvalidInput for a size past the limit.
  [[nodiscard]] static RunMask blank(double height, double width);
  /// Throws InvalidInput for text that is not compressed RLE.
  void set_text(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Box box() const { return height == 0 ? Box{} : mask_box(edges, height); }
};

/// A run starts at every change of value. `mixed` is set if one starts inside the foreground.
[[nodiscard]] std::vector<uint32_t> counts_of_bytes(std::span<const uint8_t> bytes, bool& mixed);

/// Sets the foreground to 1. Throws InvalidInput if the runs pass the end.
void paint_runs(const RunMask& mask, std::span<uint8_t> zeros);

/// Masks of different sizes give an empty one of size 0.
[[nodiscard]] RunMask merge_runs(std::span<const RunMask> masks, bool intersect);

/// A column for each object, one after another.
[[nodiscard]] std::vector<double> pairwise_iou(std::span<const Box> found,
                                               std::span<const Box> objects,
                                               std::span<const uint8_t> crowd);
/// Likewise. It is -1 for masks of different sizes whose boxes overlap.
[[nodiscard]] std::vector<double> pairwise_iou(std::span<const RunMask> found,
                                               std::span<const RunMask> objects,
                                               std::span<const uint8_t> crowd);

}  // namespace boresight::detail

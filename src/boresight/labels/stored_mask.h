// A mask in a table. It stays in the compact form that it came in, for most are never needed.
#pragma once

#include <string_view>

#include "boresight/core/memory.h"
#include "boresight/geometry/polygon.h"
#include "boresight/geometry/rle_text.h"

namespace boresight::detail {

struct StoredMask {
  enum Form : uint8_t { kAbsent, kText, kEdges, kPolygons };

  const void* data;
  uint32_t size;  ///< Characters, edges or packed numbers.
  Form form;
  /// For the run-length forms only. The foreground lies within the pixels [first, end).
  uint32_t height, width, area, first, end;

  [[nodiscard]] bool is_rle() const { return form == kText || form == kEdges; }
  [[nodiscard]] std::string_view text() const { return {static_cast<const char*>(data), size}; }
  [[nodiscard]] EdgeView edges() const { return {static_cast<const uint32_t*>(data), size}; }
  [[nodiscard]] std::span<const double> polygons() const {
    return {static_cast<const double*>(data), size};
  }
  [[nodiscard]] StoredMask copy_in(Arena& arena) const;
};

/// Checks masks and stores them, and expands stored ones. Not thread-safe.
/// Its errors are InvalidInput, and leave it to the caller to say where.
class MaskCodec {
 public:
  [[nodiscard]] StoredMask store_text(std::string_view text, double height, double width,
                                      Arena& arena);
  /// The same, for text with kRlePadding bytes of '0' on both sides.
  [[nodiscard]] StoredMask store_padded_text(std::string_view text, double height, double width,
                                             Arena& arena);
  [[nodiscard]] StoredMask store_counts(std::span<const double> counts, double height, double width,
                                        Arena& arena);
  [[nodiscard]] static StoredMask store_dense(const DenseMask& mask, Arena& arena);
  /// `packed` is as for for_each_ring.
  [[nodiscard]] static StoredMask store_polygons(std::span<const double> packed, Arena& arena);

  /// Valid until the next call. Polygons are drawn on an image of the given size.
  [[nodiscard]] EdgeView expand(const StoredMask& mask, uint32_t height, uint32_t width);
  /// The mask of a box's outline.
  [[nodiscard]] EdgeView expand(const Box& box, uint32_t height, uint32_t width);

 private:
  RleTextDecoder decoder_;
  Rasterizer rasterizer_;
  std::vector<uint32_t> counts_;
  Edges edges_;
};

}  // namespace boresight::detail

// Reading label maps from PNG, NIfTI and .npy files. Every function throws InvalidInput, naming
// the file, if it is damaged, holds no labels or is past LabelMap's limits.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "boresight/image/label_map.h"

namespace boresight::detail {

enum class PngLabels {
  kIndex,   ///< The grey value or the palette's index. Colours are refused.
  kColour,  ///< R + 256 G + 65536 B, as in COCO's panoptic files; or the grey value.
};

/// The format is told from the content. NIfTI and .npy may be gzipped, and are never held whole.
[[nodiscard]] LabelMap read_label_map(const std::filesystem::path& path,
                                      PngLabels labels = PngLabels::kIndex);

/// Alpha and the EXIF orientation are ignored, as by the benchmarks' own readers.
[[nodiscard]] LabelMap decode_label_png(std::string_view bytes, const std::string& name,
                                        PngLabels labels);

/// Fills as much of its argument as is left, and returns that size.
using ByteStream = std::function<size_t(std::span<char>)>;

/// NIfTI-1 or NIfTI-2 in a single file, or .npy.
[[nodiscard]] LabelMap decode_label_volume(const ByteStream& stream, const std::string& name);

}  // namespace boresight::detail

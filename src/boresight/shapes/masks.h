// What the kinds that compare masks share.
#pragma once

#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {

struct MaskSize {
  uint32_t height, width;
};

/// The image's; or if the ground truth does not state it, that of the image's first run-length
/// mask.
[[nodiscard]] MaskSize size_of_masks(const Table& truth, const ImageInfo& image,
                                     std::span<const uint32_t> objects);

/// As ShapeKind::check.
[[nodiscard]] std::vector<std::string> check_masks(const ScoredObjects& truth,
                                                   const Settings& settings);

/// The smaller of the masks' IoU and their boundaries'. Against a crowd, the masks' measure alone.
[[nodiscard]] std::unique_ptr<Similarity> boundary_similarity(const Table& truth,
                                                              double dilation_ratio);

}  // namespace boresight::detail

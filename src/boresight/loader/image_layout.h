// What is drawn for an augmented image sample, and where that puts its pictures.
#pragma once

#include "boresight/image/rows.h"
#include "boresight/image/view.h"
#include "boresight/loader/images.h"
#include "boresight/loader/warp.h"

namespace boresight::detail {

/// One picture or a mosaic of four, moved and coloured as a whole. Mixup blends two layers.
struct Layer {
  bool is_mosaic = false;
  int own_tile = 0;  ///< In a mosaic, the corner that the sample's own picture takes.
  /// To the input, from coordinates that have the middle of the picture or the mosaic at 0.
  Affine to_input;
  ColorShift colors;

  [[nodiscard]] int tiles() const { return is_mosaic ? 4 : 1; }
  /// From the pixels of an image that is fitted as `view` to those of the input.
  [[nodiscard]] Affine placement(int tile, const View& view) const;
};

struct SampleLayout {
  std::vector<Layer> layers;
  int second_weight = 0;  ///< Of the second layer, out of 256.
};

[[nodiscard]] SampleLayout draw_layout(const ImageAugmentation& augmentation, ImageSize input,
                                       uint64_t seed);

/// Without augmentation: from an image's pixels to the input's. Its inverse is `predict`'s way
/// back.
[[nodiscard]] inline Affine placement_of(const View& view) {
  return Affine::moving(view.placed.left, view.placed.top) *
         Affine::scaling(view.scale_x, view.scale_y);
}

}  // namespace boresight::detail

// Which views of an image the network gets.
#pragma once

#include "boresight/infer/view.h"

namespace boresight::detail {

/// The image at one scale, plain or mirrored.
struct Pass {
  enum Keep { kAll, kLarge, kSmall };

  double scale = 0;  ///< 0 is whatever fits the input.
  bool mirror = false;
  Keep keep = kAll;
  size_t views = 0;  ///< How many of the plan's are its own.
};

struct Plan {
  ImageSize image;
  std::vector<Pass> passes;
  std::vector<View> views;  ///< Pass by pass.
};

/// Tiles of one size that cover the image. The last in a row or column is moved in, not cut short.
[[nodiscard]] std::vector<PixelRect> tile_grid(ImageSize image, ImageSize tile, double overlap);

/// The passes of PaddleDetection's multi-scale test for WIDER FACE.
[[nodiscard]] std::vector<Pass> face_passes(ImageSize image);

[[nodiscard]] Plan make_plan(const DetectorConfig& config, ImageSize image);

}  // namespace boresight::detail

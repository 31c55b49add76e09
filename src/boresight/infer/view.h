// A part of an image as the network sees it, and the way back.
#pragma once

#include "boresight/infer/config.h"

namespace boresight::detail {

struct View {
  PixelRect source;    ///< In the image.
  ImageSize input;     ///< The network's.
  PixelRect placed;    ///< Where `source` lands in the input. The rest is padding.
  double scale_x = 1;  ///< Input pixels to one of the image.
  double scale_y = 1;
  bool mirror = false;

  [[nodiscard]] std::array<double, 2> image_from_input(double x, double y) const;
  [[nodiscard]] std::array<float, 4> image_from_input(const std::array<float, 4>& xyxy) const;
};

/// `source`, at the scale that fits a part of size `frame` into the input.
[[nodiscard]] View fitted_view(const InputConfig& config, const PixelRect& source, ImageSize frame);

/// `source` enlarged by `scale`, top left in an input of the given size.
[[nodiscard]] View scaled_view(const PixelRect& source, double scale, ImageSize input);

/// Writes [3, height, width] floats.
void fill_input(const InputConfig& config, const ImageView& image, const View& view, float* out);

}  // namespace boresight::detail

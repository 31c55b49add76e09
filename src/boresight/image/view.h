// A part of an image as the network sees it, and the way back.
#pragma once

#include <array>

#include "boresight/core/image_size.h"

namespace boresight::detail {

/// With the last three the input's size follows the image's, so the model must leave it free.
enum class Fit { kLetterbox, kCentered, kStretch, kTight, kShortest, kOriginal };

/// How an image is fitted into a network's input.
struct Fitting {
  ImageSize size;
  Fit fit = Fit::kLetterbox;
  int multiple = 32;  ///< kTight pads each side to a multiple of this.
};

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
[[nodiscard]] View fitted_view(const Fitting& fitting, const PixelRect& source, ImageSize frame);

/// `source` enlarged by `scale`, top left in an input of the given size.
[[nodiscard]] View scaled_view(const PixelRect& source, double scale, ImageSize input);

}  // namespace boresight::detail

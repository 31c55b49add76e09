// Moving points, pixels and masks by an affine map. Pixel i covers the coordinates i to i + 1.
#pragma once

#include <array>

#include "boresight/geometry/mask.h"
#include "boresight/image/image.h"

namespace boresight::detail {

/// (x, y) goes to (xx x + xy y + x0, yx x + yy y + y0).
struct Affine {
  double xx = 1, xy = 0, x0 = 0;
  double yx = 0, yy = 1, y0 = 0;

  [[nodiscard]] static Affine scaling(double x, double y) { return {.xx = x, .yy = y}; }
  [[nodiscard]] static Affine moving(double x, double y) { return {.x0 = x, .y0 = y}; }

  [[nodiscard]] std::array<double, 2> operator()(double x, double y) const {
    return {xx * x + xy * y + x0, yx * x + yy * y + y0};
  }
  /// `first`, and then this.
  [[nodiscard]] Affine operator*(const Affine& first) const {
    const auto [x, y] = (*this)(first.x0, first.y0);
    return {xx * first.xx + xy * first.yx, xx * first.xy + xy * first.yy, x,
            yx * first.xx + yy * first.yx, yx * first.xy + yy * first.yy, y};
  }
  [[nodiscard]] double determinant() const { return xx * yy - xy * yx; }
  [[nodiscard]] Affine inverse() const {
    const double d = determinant();
    return Affine{yy / d, -xy / d, 0, -yx / d, xx / d, 0} * moving(-x0, -y0);
  }
  [[nodiscard]] bool is_upright() const { return xy == 0 && yx == 0; }

  /// Moves the points of x, y, x, y, ...
  [[nodiscard]] std::vector<double> of(std::span<const double> points) const;
};

/// The pixels [first, end) of row `y`, which is `width` long, that `to_source` takes into `source`.
[[nodiscard]] std::array<int, 2> covered_span(const Affine& to_source, ImageSize source, int y,
                                              int width);

inline constexpr int kWidestWarpedImage = 16384;

/// Fills a wide row (image/rows.h) with `count` bilinear samples of `source`, at `start` and then
/// `step` apart. Both sides of `source` are from 2 to kWidestWarpedImage. The same on every
/// instruction set.
void warp_row(const ImageView& source, std::array<double, 2> start, std::array<double, 2> step,
              size_t count, uint8_t* out);

/// A mask of the size `from` as one of the size `to`. Each pixel is as the source under its centre.
[[nodiscard]] Edges warp_mask(EdgeView mask, ImageSize from, const Affine& map, ImageSize to);

}  // namespace boresight::detail

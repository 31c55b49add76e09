// Resizing. The result is the same on every instruction set.
#pragma once

#include <functional>

#include "boresight/image/image.h"

namespace boresight::detail {

enum class Filter {
  /// Two by two source pixels, half-pixel centres, no antialiasing, rounded once: OpenCV's
  /// INTER_LINEAR, and PyTorch's "bilinear" without align_corners.
  kBilinear,
  /// Pillow's default: antialiased, across and then down, rounded to 8 bits after each pass.
  kBicubic,
  /// Pillow's BILINEAR, which is antialiased, and rounded likewise.
  kTriangle,
};

/// To resize part of an image, pass `view.crop(rect)`. Throws InvalidInput if a size is empty.
[[nodiscard]] Image resize(const ImageView& source, ImageSize size, Filter filter);

/// Likewise, into rows that start `stride` bytes apart: a corner of a larger image, say.
void resize_into(const ImageView& source, ImageSize size, Filter filter, uint8_t* out,
                 size_t stride);

/// One crop, resize and mirror, worked out once for any number of images. Not thread-safe.
class Resizer {
 public:
  /// A row of the result, four bytes a pixel (RGB0), and padded as the functions of rows.h need.
  /// The receiver may overwrite it.
  using RowSink = std::function<void(int y, uint8_t* row)>;

  /// Whatever of `crop` lies outside the source is black.
  Resizer(ImageSize source, const PixelRect& crop, ImageSize size, Filter filter,
          bool mirror = false);

  /// Hands over the rows from the top. `source` must have the size given above.
  void run(const ImageView& source, const RowSink& sink);

 private:
  // Output i is the sum over t of weights[i * taps + t] times the source at first[i] + t.
  struct Axis {
    size_t taps = 0;  // Even.
    std::vector<int32_t> first;
    std::vector<int16_t> weights;
  };
  static Axis plan(int source, int start, int length, int size, Filter filter);

  ImageSize source_;
  size_t padded_width_;
  int fraction_bits_;  // That the first pass keeps.
  size_t column_pairs_;
  std::vector<int32_t> column_offsets_;
  std::vector<int16_t> column_weights_;
  Axis rows_;

  std::vector<uint8_t> line_;  // A source row, with room for vectors to read past its end.
  std::vector<int16_t> ring_;  // The first pass's latest rows.
  std::vector<uint8_t> result_;
};

}  // namespace boresight::detail

// Vector kernels on rows of pixels. A "wide row" has four values a pixel (RGB0), and room for
// padded_row_length() pixels.
#pragma once

#include <cstddef>
#include <cstdint>

namespace boresight::detail {

inline constexpr int kWeightBits = 14;

[[nodiscard]] constexpr size_t padded_row_length(size_t width) { return (width + 15) / 16 * 16; }

/// Resizing's first pass, from RGB bytes to a wide row with `fraction_bits` after the point.
/// Pixel x reads from byte offsets[x] on. `weights` is [pairs of taps, width, RGB0, 2].
void filter_across(const uint8_t* rgb, const int32_t* offsets, const int16_t* weights, size_t pairs,
                   size_t padded_width, int fraction_bits, int16_t* out);

/// The second pass: the weighted sum of 2 * `pairs` such rows.
void filter_down(const int16_t* const* rows, const int16_t* weights, size_t pairs,
                 size_t padded_width, int fraction_bits, uint8_t* out);

/// From a wide row, `width` pixels exactly: three bytes each, or to three planes.
void pack_rgb(const uint8_t* row, size_t width, uint8_t* rgb);
void split_rgb(const uint8_t* row, size_t width, uint8_t* red, uint8_t* green, uint8_t* blue);

struct ColorShift {
  double hue = 0;         ///< Added, in turns from -1 to 1.
  double saturation = 1;  ///< A factor.
  double exposure = 1;    ///< A factor.

  bool operator==(const ColorShift&) const = default;
};

/// Changes a wide row in place, through Pillow's 8-bit HSV.
void shift_colors(uint8_t* row, size_t width, const ColorShift& shift);

/// Converts to floats past the cache, for output too large to stay in it.
void stream_as_floats(const uint8_t* values, size_t count, float* out);

}  // namespace boresight::detail

// Vector kernels for a network's input and output.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace boresight::detail {

/// From a row of RGB0 bytes: planes[c][x] = (channel c of pixel x - mean[c]) / deviation[c].
void normalize_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                   const std::array<float, 3>& deviation, const std::array<float*, 3>& planes);
/// Likewise, from three bytes a pixel.
void normalize_packed_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                          const std::array<float, 3>& deviation,
                          const std::array<float*, 3>& planes);

/// Appends the places of the values that are not below `threshold`, NaN among them.
void find_not_below(std::span<const float> values, float threshold, std::vector<size_t>& places);

/// out[x] = the sum over k of weights[k] * planes[k * stride + x], for each x below `width`.
void mix_planes(const float* planes, size_t stride, std::span<const float> weights, size_t width,
                float* out);

/// Between float32 and the bits of float16. `to` has room for them all.
void widen_halves(std::span<const uint16_t> from, float* to);
void narrow_to_halves(std::span<const float> from, uint16_t* to);

}  // namespace boresight::detail

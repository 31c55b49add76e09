#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/infer/kernels_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "boresight/infer/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

void normalize_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                   const std::array<float, 3>& deviation, const std::array<float*, 3>& planes) {
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<int32_t> ints;
  const hn::ScalableTag<uint8_t> bytes;
  const size_t lanes = hn::Lanes(floats);
  for (int channel = 0; channel < 3; ++channel) {
    float* const plane = planes[channel];
    const float centre = mean[channel];
    const float factor = 1 / deviation[channel];
    size_t x = 0;
    for (; x + lanes <= width; x += lanes) {
      const auto pixels = hn::BitCast(ints, hn::LoadU(bytes, row + 4 * x));
      const auto values = hn::And(hn::ShiftRightSame(pixels, 8 * channel), hn::Set(ints, 255));
      const auto centred = hn::Sub(hn::ConvertTo(floats, values), hn::Set(floats, centre));
      hn::StoreU(hn::Mul(centred, hn::Set(floats, factor)), floats, plane + x);
    }
    for (; x < width; ++x) plane[x] = (static_cast<float>(row[4 * x + channel]) - centre) * factor;
  }
}

void normalize_packed_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                          const std::array<float, 3>& deviation,
                          const std::array<float*, 3>& planes) {
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<int32_t> ints;
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  const size_t lanes = hn::Lanes(floats);
  const std::array<float, 3> centre = mean;  // A copy, which the stores below cannot alias.
  const std::array<float, 3> factor = {1 / deviation[0], 1 / deviation[1], 1 / deviation[2]};
  size_t x = 0;
  for (; x + lanes <= width; x += lanes) {
    const auto store = [&](hn::Vec<decltype(bytes)> values, size_t channel) HWY_ATTR {
      const auto centred = hn::Sub(hn::ConvertTo(floats, hn::PromoteTo(ints, values)),
                                   hn::Set(floats, centre[channel]));
      hn::StoreU(hn::Mul(centred, hn::Set(floats, factor[channel])), floats, planes[channel] + x);
    };
    auto red = hn::Zero(bytes);
    auto green = red;
    auto blue = red;
    hn::LoadInterleaved3(bytes, row + 3 * x, red, green, blue);
    store(red, 0);
    store(green, 1);
    store(blue, 2);
  }
  for (; x < width; ++x) {
    for (size_t c = 0; c < 3; ++c)
      planes[c][x] = (static_cast<float>(row[3 * x + c]) - centre[c]) * factor[c];
  }
}

void find_not_below(std::span<const float> values, float threshold, std::vector<size_t>& places) {
  const hn::ScalableTag<float> floats;
  const size_t lanes = hn::Lanes(floats);
  const auto bar = hn::Set(floats, threshold);
  for (size_t start = 0; start < values.size(); start += lanes) {
    const size_t end = HWY_MIN(start + lanes, values.size());
    if (end - start == lanes && hn::AllTrue(floats, hn::Lt(hn::LoadU(floats, &values[start]), bar)))
      continue;
    for (size_t i = start; i < end; ++i) {
      if (!(values[i] < threshold)) places.push_back(i);
    }
  }
}

void mix_planes(const float* planes, size_t stride, std::span<const float> weights, size_t width,
                float* out) {
  const hn::ScalableTag<float> floats;
  for (size_t x = 0; x < width; x += hn::Lanes(floats)) {
    auto sum = hn::Zero(floats);
    for (size_t k = 0; k < weights.size(); ++k) {
      const auto values = hn::LoadN(floats, planes + k * stride + x, width - x);
      sum = hn::Add(sum, hn::Mul(values, hn::Set(floats, weights[k])));
    }
    hn::StoreN(sum, floats, out + x, width - x);
  }
}

void widen_halves(std::span<const uint16_t> from, float* to) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<uint16_t, decltype(floats)> bits;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  for (size_t i = 0; i < from.size(); i += hn::Lanes(floats)) {
    const auto narrow = hn::LoadN(bits, &from[i], from.size() - i);
    hn::StoreN(hn::PromoteTo(floats, hn::BitCast(halves, narrow)), floats, to + i, from.size() - i);
  }
}

void narrow_to_halves(std::span<const float> from, uint16_t* to) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<uint16_t, decltype(floats)> bits;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  for (size_t i = 0; i < from.size(); i += hn::Lanes(floats)) {
    const auto wide = hn::LoadN(floats, &from[i], from.size() - i);
    hn::StoreN(hn::BitCast(bits, hn::DemoteTo(halves, wide)), bits, to + i, from.size() - i);
  }
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(normalize_row);
HWY_EXPORT(normalize_packed_row);
HWY_EXPORT(find_not_below);
HWY_EXPORT(mix_planes);
HWY_EXPORT(widen_halves);
HWY_EXPORT(narrow_to_halves);

void normalize_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                   const std::array<float, 3>& deviation, const std::array<float*, 3>& planes) {
  HWY_DYNAMIC_DISPATCH(normalize_row)(row, width, mean, deviation, planes);
}

void normalize_packed_row(const uint8_t* row, size_t width, const std::array<float, 3>& mean,
                          const std::array<float, 3>& deviation,
                          const std::array<float*, 3>& planes) {
  HWY_DYNAMIC_DISPATCH(normalize_packed_row)(row, width, mean, deviation, planes);
}

void find_not_below(std::span<const float> values, float threshold, std::vector<size_t>& places) {
  HWY_DYNAMIC_DISPATCH(find_not_below)(values, threshold, places);
}

void mix_planes(const float* planes, size_t stride, std::span<const float> weights, size_t width,
                float* out) {
  HWY_DYNAMIC_DISPATCH(mix_planes)(planes, stride, weights, width, out);
}

void widen_halves(std::span<const uint16_t> from, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_halves)(from, to);
}

void narrow_to_halves(std::span<const float> from, uint16_t* to) {
  HWY_DYNAMIC_DISPATCH(narrow_to_halves)(from, to);
}

}  // namespace boresight::detail
#endif

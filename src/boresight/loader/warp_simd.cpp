#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/loader/warp_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cstring>

#include "boresight/image/rows.h"
#include "boresight/loader/warp.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// Each sample's two by two pixels are copied out first, for vectors gather slowly.
void warp_row(const ImageView& source, std::array<double, 2> start, std::array<double, 2> step,
              size_t count, uint8_t* out) {
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<int32_t> ints;
  const hn::ScalableTag<uint16_t> shorts;
  const hn::ScalableTag<uint8_t> bytes;
  constexpr size_t kChunk = 128;
  constexpr size_t kLanes = hn::MaxLanes(ints);
  alignas(64) int32_t offsets[kChunk];
  alignas(64) int32_t weights[2][kChunk];  // Across and down, out of 256, in both 16-bit halves.
  alignas(64) uint8_t above[8 * kChunk];
  alignas(64) uint8_t below[8 * kChunk];
  const uint8_t* const pixels = source.pixels;
  // The lower pair is read with the two bytes before it, so that no read leaves the image.
  const uint8_t* const lower_pixels = pixels + source.stride - 2;
  const std::array<int, 2> sides = {source.size.width, source.size.height};
  const auto stride = hn::Set(ints, static_cast<int32_t>(source.stride));
  const auto whole = hn::Set(shorts, 256);
  const auto half = hn::Set(shorts, 128);
  const auto low_byte = hn::Set(shorts, 255);

  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = HWY_MIN(kChunk, padded_row_length(count - done));
    for (size_t i = 0; i < length; i += kLanes) {
      const auto number = hn::Iota(floats, static_cast<float>(done + i));
      const auto cell_along = [&](size_t axis) HWY_ATTR {
        const auto at = number * hn::Set(floats, static_cast<float>(256 * step[axis])) +
                        hn::Set(floats, static_cast<float>(256 * start[axis] - 127.5));
        const auto last = hn::Set(floats, static_cast<float>(256 * (sides[axis] - 1)));
        const auto fixed = hn::ConvertInRangeTo(ints, hn::Clamp(at, hn::Zero(floats), last));
        const auto cell = hn::Min(hn::ShiftRight<8>(fixed), hn::Set(ints, sides[axis] - 2));
        const auto weight = fixed - hn::ShiftLeft<8>(cell);
        hn::Store(weight | hn::ShiftLeft<16>(weight), ints, weights[axis] + i);
        return cell;
      };
      const auto x = cell_along(0);
      hn::Store(cell_along(1) * stride + x + x + x, ints, offsets + i);
    }
    HWY_UNROLL(4)
    for (size_t i = 0; i < length; ++i) {
      const int32_t offset = offsets[i];
      std::memcpy(above + 8 * i, pixels + offset, 8);
      std::memcpy(below + 8 * i, lower_pixels + offset, 8);
    }
    for (size_t i = 0; i < length; i += kLanes) {
      using Shorts = hn::Vec<decltype(shorts)>;
      const auto across = hn::BitCast(shorts, hn::Load(ints, weights[0] + i));
      const auto down = hn::BitCast(shorts, hn::Load(ints, weights[1] + i));
      const auto mix = [&](Shorts a, Shorts b, Shorts weight) HWY_ATTR {
        return hn::ShiftRight<8>(a * (whole - weight) + b * weight + half);
      };
      // Red and blue go to `even`, and green to `odd`.
      const auto mix_pairs = [&](const uint8_t* pairs, uint8_t at, Shorts& even,
                                 Shorts& odd) HWY_ATTR {
        const auto apart =
            hn::Dup128VecFromValues(bytes, 0, 1, 2, 2, 3, 4, 5, 5, 8, 9, 10, 10, 11, 12, 13, 13) +
            hn::Set(bytes, at);
        const auto first = hn::BitCast(ints, hn::TableLookupBytes(hn::Load(bytes, pairs), apart));
        const auto second =
            hn::BitCast(ints, hn::TableLookupBytes(hn::Load(bytes, pairs + 4 * kLanes), apart));
        const auto left = hn::BitCast(shorts, hn::ConcatEven(ints, second, first));
        const auto right = hn::BitCast(shorts, hn::ConcatOdd(ints, second, first));
        even = mix(left & low_byte, right & low_byte, across);
        odd = mix(hn::ShiftRight<8>(left), hn::ShiftRight<8>(right), across);
      };
      Shorts top_even;
      Shorts top_odd;
      Shorts bottom_even;
      Shorts bottom_odd;
      mix_pairs(above + 8 * i, 0, top_even, top_odd);
      mix_pairs(below + 8 * i, 2, bottom_even, bottom_odd);
      const auto mixed =
          mix(top_even, bottom_even, down) | hn::ShiftLeft<8>(mix(top_odd, bottom_odd, down));
      hn::StoreU(hn::BitCast(bytes, mixed), bytes, out + 4 * (done + i));
    }
  }
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(warp_row);

void warp_row(const ImageView& source, std::array<double, 2> start, std::array<double, 2> step,
              size_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(warp_row)(source, start, step, count, out);
}

}  // namespace boresight::detail
#endif

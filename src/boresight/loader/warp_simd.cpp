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

using Bytes = hn::ScalableTag<uint8_t>;
using Shorts = hn::ScalableTag<uint16_t>;
using Ints = hn::ScalableTag<int32_t>;
using Floats = hn::ScalableTag<float>;
using ShortVec = hn::Vec<Shorts>;

constexpr size_t kChunk = 128;
constexpr size_t kLanes = hn::MaxLanes(Ints());

// `weight` is that of `b`, out of 256.
HWY_INLINE ShortVec mix(ShortVec a, ShortVec b, ShortVec weight) {
  return hn::ShiftRight<8>(hn::ShiftLeft<8>(a) + (b - a) * weight + hn::Set(Shorts(), 128));
}

// Pixels with their red and blue in the 16-bit lanes of one vector, and their green in another.
struct Spread {
  ShortVec even, odd;
};

HWY_INLINE Spread mix(const Spread& a, const Spread& b, ShortVec weight) {
  return {mix(a.even, b.even, weight), mix(a.odd, b.odd, weight)};
}

HWY_INLINE Spread spread(ShortVec bytes) {
  return {bytes & hn::Set(Shorts(), 255), hn::ShiftRight<8>(bytes)};
}

HWY_INLINE void store_spread(const Spread& pixels, uint8_t* out) {
  hn::StoreU(hn::BitCast(Bytes(), pixels.even | hn::ShiftLeft<8>(pixels.odd)), Bytes(), out);
}

// Each 8 bytes of `pairs` hold two neighbouring pixels, from byte `first` on.
HWY_INLINE Spread mix_pairs(const uint8_t* pairs, uint8_t first, ShortVec weight) {
  const auto apart =
      hn::Dup128VecFromValues(Bytes(), 0, 1, 2, 2, 3, 4, 5, 5, 8, 9, 10, 10, 11, 12, 13, 13) +
      hn::Set(Bytes(), first);
  const auto low = hn::BitCast(Ints(), hn::TableLookupBytes(hn::Load(Bytes(), pairs), apart));
  const auto high =
      hn::BitCast(Ints(), hn::TableLookupBytes(hn::Load(Bytes(), pairs + 4 * kLanes), apart));
  return mix(spread(hn::BitCast(Shorts(), hn::ConcatEven(Ints(), high, low))),
             spread(hn::BitCast(Shorts(), hn::ConcatOdd(Ints(), high, low))), weight);
}

// Along one axis, for the samples from `first` on: the pixel before each, and the next's weight.
struct Taps {
  hn::Vec<Ints> pixel;
  ShortVec weight;
};

HWY_INLINE Taps taps_from(size_t first, double start, double step, int side) {
  const Floats d;
  const auto at = hn::Iota(d, static_cast<float>(static_cast<int>(first))) *
                      hn::Set(d, static_cast<float>(256 * step)) +
                  hn::Set(d, static_cast<float>(256 * start - 127.5));
  const auto last = hn::Set(d, static_cast<float>(256 * (side - 1)));
  const auto fixed = hn::ConvertInRangeTo(Ints(), hn::Clamp(at, hn::Zero(d), last));
  const auto pixel = hn::Min(hn::ShiftRight<8>(fixed), hn::Set(Ints(), side - 2));
  const auto weight = fixed - hn::ShiftLeft<8>(pixel);
  return {pixel, hn::BitCast(Shorts(), weight | hn::ShiftLeft<16>(weight))};
}

// The pairs are copied out one by one, for vectors gather slowly.
HWY_INLINE void copy_pairs(const uint8_t* pixels, const int32_t* offsets, size_t count,
                           uint8_t* pairs) {
  for (size_t i = 0; i < count; i += 8) {
    HWY_UNROLL(8)
    for (size_t k = 0; k < 8; ++k) std::memcpy(pairs + 8 * (i + k), pixels + offsets[i + k], 8);
  }
}

void warp_slanted_row(ImageView source, std::array<double, 2> start, std::array<double, 2> step,
                      size_t count, uint8_t* out) {
  alignas(64) int32_t offsets[kChunk];
  alignas(64) uint16_t weights[2][2 * kChunk];
  alignas(64) uint8_t pairs[2][8 * kChunk];
  const auto stride = hn::Set(Ints(), static_cast<int32_t>(source.stride));
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = HWY_MIN(kChunk, count - done);
    for (size_t i = 0; i < length; i += kLanes) {
      const Taps x = taps_from(done + i, start[0], step[0], source.size.width);
      const Taps y = taps_from(done + i, start[1], step[1], source.size.height);
      hn::Store(y.pixel * stride + x.pixel + x.pixel + x.pixel, Ints(), offsets + i);
      hn::Store(x.weight, Shorts(), weights[0] + 2 * i);
      hn::Store(y.weight, Shorts(), weights[1] + 2 * i);
    }
    copy_pairs(source.pixels, offsets, length, pairs[0]);
    // The lower pair is read with the two bytes before it, so that no read leaves the image.
    copy_pairs(source.row(1) - 2, offsets, length, pairs[1]);
    for (size_t i = 0; i < length; i += kLanes) {
      const auto across = hn::Load(Shorts(), weights[0] + 2 * i);
      store_spread(
          mix(mix_pairs(pairs[0] + 8 * i, 0, across), mix_pairs(pairs[1] + 8 * i, 2, across),
              hn::Load(Shorts(), weights[1] + 2 * i)),
          out + 4 * (done + i));
    }
  }
}

// Without a rotation, all samples lie between the same two rows, and those are mixed first.
void warp_level_row(ImageView source, std::array<double, 2> start, double step, size_t count,
                    uint8_t* out) {
  constexpr size_t kBytes = hn::MaxLanes(Bytes());
  alignas(64) uint8_t line[3 * kWidestWarpedImage + 2 * kBytes];
  const Taps y = taps_from(0, start[1], 0, source.size.height);
  const uint8_t* const above = source.row(hn::GetLane(y.pixel));
  const uint8_t* const below = above + source.stride;
  const auto byte_of = [&](size_t sample) HWY_ATTR {
    return size_t{3} * hn::GetLane(taps_from(sample, start[0], step, source.size.width).pixel);
  };
  const size_t end = HWY_MAX(byte_of(0), byte_of(count - 1)) + 6;
  for (size_t at = HWY_MIN(byte_of(0), byte_of(count - 1)); at < end; at += kBytes) {
    const auto load = [&](const uint8_t* row) HWY_ATTR {
      return spread(hn::BitCast(Shorts(), at + kBytes <= end
                                              ? hn::LoadU(Bytes(), row + at)
                                              : hn::LoadN(Bytes(), row + at, end - at)));
    };
    store_spread(mix(load(above), load(below), y.weight), line + at);
  }

  alignas(64) int32_t offsets[kChunk];
  alignas(64) uint16_t weights[2 * kChunk];
  alignas(64) uint8_t pairs[8 * kChunk];
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = HWY_MIN(kChunk, count - done);
    for (size_t i = 0; i < length; i += kLanes) {
      const Taps x = taps_from(done + i, start[0], step, source.size.width);
      hn::Store(x.pixel + x.pixel + x.pixel, Ints(), offsets + i);
      hn::Store(x.weight, Shorts(), weights + 2 * i);
    }
    copy_pairs(line, offsets, length, pairs);
    for (size_t i = 0; i < length; i += kLanes)
      store_spread(mix_pairs(pairs + 8 * i, 0, hn::Load(Shorts(), weights + 2 * i)),
                   out + 4 * (done + i));
  }
}

HWY_FLATTEN void warp_row(const ImageView& source, std::array<double, 2> start,
                          std::array<double, 2> step, size_t count, uint8_t* out) {
  if (count == 0) return;
  if (step[1] == 0) return warp_level_row(source, start, step[0], padded_row_length(count), out);
  warp_slanted_row(source, start, step, padded_row_length(count), out);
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

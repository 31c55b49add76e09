#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/image/rows_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cstring>

#include "boresight/image/rows.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::ScalableTag<uint8_t>;
using Shorts = hn::ScalableTag<int16_t>;
using Ints = hn::ScalableTag<int32_t>;
using Floats = hn::ScalableTag<float>;

// A vector whose nth block of 16 bytes comes from base + offsets[n].
template <typename D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const uint8_t* base, const int32_t* offsets) {
  if constexpr (hn::MaxLanes(D()) == 16) {
    return hn::LoadU(d, base + offsets[0]);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, base, offsets + hn::MaxLanes(half) / 16),
                       load_blocks(half, base, offsets));
  }
}

// Each block makes one pixel. A load holds four taps, and a multiply-add takes two of them.
// kPairs is `pairs`, which unrolls the loop, or 0.
template <size_t kPairs>
HWY_INLINE void filter_across_by(const uint8_t* rgb, const int32_t* offsets, const int16_t* weights,
                                 size_t pairs, size_t width, int fraction_bits, int16_t* out) {
  if (kPairs != 0) pairs = kPairs;
  constexpr uint8_t kNone = 0x80;
  const auto pair_from = [](uint8_t at) HWY_ATTR {
    return hn::Dup128VecFromValues(Bytes(), at, kNone, at + 3, kNone, at + 1, kNone, at + 4, kNone,
                                   at + 2, kNone, at + 5, kNone, kNone, kNone, kNone, kNone);
  };
  const auto first_pair = pair_from(0);
  const auto second_pair = pair_from(6);
  const int shift = kWeightBits - fraction_bits;
  const auto half = hn::Set(Ints(), 1 << (shift - 1));
  const auto white = hn::Set(Shorts(), static_cast<int16_t>(255 << fraction_bits));

  const auto pixels_at = [&](size_t x) HWY_ATTR {
    auto sum = half;
    auto taps = hn::Zero(Bytes());
    HWY_UNROLL(4)
    for (size_t pair = 0; pair < pairs; ++pair) {
      if (pair % 2 == 0) taps = load_blocks(Bytes(), rgb + 6 * pair, offsets + x);
      const auto values = hn::TableLookupBytesOr0(taps, pair % 2 == 0 ? first_pair : second_pair);
      const auto factors = hn::LoadU(Shorts(), weights + 8 * (pair * width + x));
      sum = hn::Add(sum, hn::WidenMulPairwiseAdd(Ints(), hn::BitCast(Shorts(), values), factors));
    }
    return hn::ShiftRightSame(sum, shift);
  };
  constexpr size_t kBlocks = hn::MaxLanes(Bytes()) / 16;
  for (size_t x = 0; x < width; x += 2 * kBlocks) {
    const auto both = hn::OrderedDemote2To(Shorts(), pixels_at(x), pixels_at(x + kBlocks));
    hn::StoreU(hn::Clamp(both, hn::Zero(Shorts()), white), Shorts(), out + 4 * x);
  }
}

void filter_across(const uint8_t* rgb, const int32_t* offsets, const int16_t* weights, size_t pairs,
                   size_t width, int fraction_bits, int16_t* out) {
  switch (pairs) {
    case 1:
      return filter_across_by<1>(rgb, offsets, weights, pairs, width, fraction_bits, out);
    case 3:
      return filter_across_by<3>(rgb, offsets, weights, pairs, width, fraction_bits, out);
    case 4:
      return filter_across_by<4>(rgb, offsets, weights, pairs, width, fraction_bits, out);
    default:
      return filter_across_by<0>(rgb, offsets, weights, pairs, width, fraction_bits, out);
  }
}

void filter_down(const int16_t* const* rows, const int16_t* weights, size_t pairs, size_t width,
                 int fraction_bits, uint8_t* out) {
  const Shorts d;
  const hn::Rebind<uint8_t, Shorts> narrow;
  const int shift = kWeightBits + fraction_bits;
  const auto half = hn::Set(Ints(), 1 << (shift - 1));
  for (size_t i = 0; i < 4 * width; i += hn::Lanes(d)) {
    auto low = half;
    auto high = half;
    for (size_t pair = 0; pair < pairs; ++pair) {
      int32_t two = 0;
      std::memcpy(&two, weights + 2 * pair, sizeof two);
      const auto factors = hn::BitCast(d, hn::Set(Ints(), two));
      const auto a = hn::LoadU(d, rows[2 * pair] + i);
      const auto b = hn::LoadU(d, rows[2 * pair + 1] + i);
      low = hn::Add(low, hn::WidenMulPairwiseAdd(Ints(), hn::InterleaveLower(d, a, b), factors));
      high = hn::Add(high, hn::WidenMulPairwiseAdd(Ints(), hn::InterleaveUpper(d, a, b), factors));
    }
    // On x86 and NEON this packs block by block, which undoes the interleaving.
    const auto sums =
        hn::ReorderDemote2To(d, hn::ShiftRightSame(low, shift), hn::ShiftRightSame(high, shift));
    hn::StoreU(hn::DemoteTo(narrow, sums), narrow, out + i);
  }
}

void pack_rgb(const uint8_t* row, size_t width, uint8_t* rgb) {
  const hn::Full128<uint8_t> d;
  const auto order = hn::Dup128VecFromValues(d, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
  size_t x = 0;
  for (; x + 6 <= width; x += 4) {  // The store runs into the next two pixels.
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, row + 4 * x), order), d, rgb + 3 * x);
  }
  for (; x < width; ++x) std::memcpy(rgb + 3 * x, row + 4 * x, 3);
}

void split_rgb(const uint8_t* row, size_t width, uint8_t* red, uint8_t* green, uint8_t* blue) {
  const Bytes d;
  size_t x = 0;
  for (; x + hn::Lanes(d) <= width; x += hn::Lanes(d)) {
    hn::Vec<Bytes> r;
    hn::Vec<Bytes> g;
    hn::Vec<Bytes> b;
    hn::Vec<Bytes> unused;
    hn::LoadInterleaved4(d, row + 4 * x, r, g, b, unused);
    hn::StoreU(r, d, red + x);
    hn::StoreU(g, d, green + x);
    hn::StoreU(b, d, blue + x);
  }
  for (; x < width; ++x) {
    red[x] = row[4 * x];
    green[x] = row[4 * x + 1];
    blue[x] = row[4 * x + 2];
  }
}

// No fused multiply-adds here: SSE2 has none, and must give the same bytes.
HWY_FLATTEN void shift_colors(uint8_t* row, size_t width, const ColorShift& shift) {
  const Floats d;
  const auto all = [](double value)
                       HWY_ATTR { return hn::Set(Floats(), static_cast<float>(value)); };
  const auto zero = all(0);
  const auto one = all(1);
  const auto full = all(255);
  const auto turn = all(255 * shift.hue);
  const auto saturate = all(shift.saturation);
  const auto expose = all(shift.exposure);
  const auto byte = hn::Set(Ints(), 255);
  // In one loop the chain of dependent steps is so long that the CPU mostly waits.
  constexpr size_t kChunk = 256;
  alignas(64) float first[kChunk];
  alignas(64) float second[kChunk];
  alignas(64) float third[kChunk];
  for (size_t done = 0; done < width; done += kChunk, row += 4 * kChunk) {
    const size_t length = HWY_MIN(kChunk, width - done);
    for (size_t x = 0; x < length; x += hn::Lanes(d)) {
      const auto pixels = hn::BitCast(Ints(), hn::LoadU(Bytes(), row + 4 * x));
      const auto r = hn::ConvertTo(d, pixels & byte);
      const auto g = hn::ConvertTo(d, hn::ShiftRight<8>(pixels) & byte);
      const auto b = hn::ConvertTo(d, hn::ShiftRight<16>(pixels) & byte);
      const auto most = hn::Max(r, hn::Max(g, b));
      const auto chroma = most - hn::Min(r, hn::Min(g, b));
      // The hue in sixths of a turn, times the chroma: a whole number, so its floor below is exact.
      auto sixths = hn::IfThenElse(
          r == most, g - b,
          hn::IfThenElse(g == most, all(2) * chroma + (b - r), all(4) * chroma + (r - g)));
      sixths = sixths + hn::IfThenElseZero(sixths < zero, all(6) * chroma);
      hn::Store(sixths * all(42.5) / hn::Max(chroma, one), d, first + x);
      hn::Store(chroma * full / hn::Max(most, one), d, second + x);
      hn::Store(most, d, third + x);
    }
    for (size_t x = 0; x < length; x += hn::Lanes(d)) {
      auto hue = hn::Floor(hn::Load(d, first + x)) + turn;
      hue = hue - hn::IfThenElseZero(hue > full, full) + hn::IfThenElseZero(hue < zero, full);
      const auto saturation =
          hn::Min(hn::Round(hn::Floor(hn::Load(d, second + x)) * saturate), full);
      const auto value = hn::Min(hn::Round(hn::Load(d, third + x) * expose), full);
      hn::Store(hn::Round(hue) * all(6.0 / 255), d, first + x);
      hn::Store(value * saturation * all(1.0 / 255), d, second + x);
      hn::Store(value, d, third + x);
    }
    for (size_t x = 0; x < length; x += hn::Lanes(d)) {
      const auto sector = hn::Load(d, first + x);
      const auto drop = hn::Load(d, second + x);
      const auto value = hn::Load(d, third + x);
      // Adding 2^23 rounds to a whole number, which is then the float's lowest byte.
      const auto channel = [&](auto distance) HWY_ATTR {
        return hn::BitCast(Ints(), value - drop * hn::Clamp(distance, zero, one) + all(0x1p23));
      };
      const auto shifted = (channel(all(2) - hn::Abs(sector - all(3))) & byte) |
                           hn::ShiftLeft<8>(channel(hn::Abs(sector - all(2)) - one)) |
                           hn::ShiftLeft<16>(channel(hn::Abs(sector - all(4)) - one));
      hn::StoreU(hn::BitCast(Bytes(), shifted), Bytes(), row + 4 * x);
    }
  }
}

void stream_as_floats(const uint8_t* values, size_t count, float* out) {
  const Floats d;
  const hn::Rebind<uint8_t, Floats> narrow;
  size_t i = 0;
  for (; i < count && !hn::IsAligned(d, out + i); ++i) out[i] = values[i];
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::Stream(hn::ConvertTo(d, hn::PromoteTo(Ints(), hn::LoadU(narrow, values + i))), d, out + i);
  }
  for (; i < count; ++i) out[i] = values[i];
  hwy::FlushStream();
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(filter_across);
HWY_EXPORT(filter_down);
HWY_EXPORT(pack_rgb);
HWY_EXPORT(split_rgb);
HWY_EXPORT(shift_colors);
HWY_EXPORT(stream_as_floats);

void filter_across(const uint8_t* rgb, const int32_t* offsets, const int16_t* weights, size_t pairs,
                   size_t padded_width, int fraction_bits, int16_t* out) {
  HWY_DYNAMIC_DISPATCH(filter_across)(rgb, offsets, weights, pairs, padded_width, fraction_bits,
                                      out);
}

void filter_down(const int16_t* const* rows, const int16_t* weights, size_t pairs,
                 size_t padded_width, int fraction_bits, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(filter_down)(rows, weights, pairs, padded_width, fraction_bits, out);
}

void pack_rgb(const uint8_t* row, size_t width, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(pack_rgb)(row, width, rgb);
}

void split_rgb(const uint8_t* row, size_t width, uint8_t* red, uint8_t* green, uint8_t* blue) {
  HWY_DYNAMIC_DISPATCH(split_rgb)(row, width, red, green, blue);
}

void shift_colors(uint8_t* row, size_t width, const ColorShift& shift) {
  HWY_DYNAMIC_DISPATCH(shift_colors)(row, width, shift);
}

void stream_as_floats(const uint8_t* values, size_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(stream_as_floats)(values, count, out);
}

}  // namespace boresight::detail
#endif

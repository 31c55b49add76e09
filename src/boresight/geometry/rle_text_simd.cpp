// Splits RLE text into numbers without a branch per character. Each lane takes its character for a
// number's last and works backwards; the lanes for which that is true are kept.
#include "boresight/core/simd.h"
#include "boresight/geometry/rle_text.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/geometry/rle_text_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<int32_t, 16> kLanes;
using Vector = hn::Vec<decltype(kLanes)>;

struct Unpacker {
  const uint8_t* at;
  int32_t* out;

  // Takes a vector of characters, unless one is outside the alphabet or a number outgrows its lane.
  template <typename D>
  HWY_INLINE bool take(D d) {
    constexpr int kBits = 8 * sizeof(hn::TFromD<D>);
    const hn::Rebind<uint8_t, D> bytes;
    const auto load = [&](int back) HWY_ATTR {
      return hn::Sub(hn::PromoteTo(d, hn::LoadU(bytes, at - back)), hn::Set(d, '0'));
    };
    const auto data_bits = hn::Set(d, 31);
    const auto last = load(0);
    const auto ends = hn::Le(last, data_bits);
    auto value = hn::ShiftRight<kBits - 5>(hn::ShiftLeft<kBits - 5>(last));
    auto going = ends;
    HWY_UNROLL(6)
    for (int back = 1; back < kBits / 5; ++back) {
      const auto before = load(back);
      going = hn::MaskedGt(going, before, data_bits);
      value = hn::IfThenElse(going, hn::OrAnd(hn::ShiftLeft<5>(value), before, data_bits), value);
    }
    const auto strange = hn::Ne(hn::And(last, hn::Set(d, -64)), hn::Zero(d));
    if (!hn::AllFalse(d, hn::Or(strange, hn::MaskedGt(going, load(kBits / 5), data_bits))))
      return false;
    // Not CompressStore, which on Zen 4 takes a hundred cycles.
    const auto numbers = hn::Compress(value, ends);
    if constexpr (kBits == 32) {
      hn::StoreU(numbers, kLanes, out);
    } else {
      hn::StoreU(hn::PromoteLowerTo(kLanes, numbers), kLanes, out);
      hn::StoreU(hn::PromoteUpperTo(kLanes, numbers), kLanes, out + hn::Lanes(kLanes));
    }
    at += hn::Lanes(d);
    out += hn::CountTrue(d, ends);
    return true;
  }
};

// Returns how many it wrote, or 0. Nearly all numbers but the first and the last fit 16 bits.
HWY_INLINE size_t unpack_numbers(const uint8_t* text, size_t size, int32_t* out) {
  const hn::Repartition<int16_t, decltype(kLanes)> shorts;
  const uint8_t* const end = text + size;
  Unpacker unpacker{text, out};
  while (unpacker.at < end) {
    if (!unpacker.take(kLanes)) return 0;
    while (unpacker.at + hn::Lanes(shorts) < end && unpacker.take(shorts)) continue;
  }
  return end[-1] < '0' + 32 ? (unpacker.out - out) - (unpacker.at - end)
                            : 0;  // Less the padding's.
}

// Each lane plus those `kStep`, 2 `kStep` and so on below it.
template <size_t kStep>
HWY_INLINE Vector running_sums(Vector v) {
  if constexpr (kStep < hn::MaxLanes(kLanes))
    return running_sums<2 * kStep>(hn::Add(v, hn::SlideUpLanes(kLanes, v, kStep)));
  return v;
}

template <bool kEdges>
HWY_INLINE bool decode_as(std::string_view text, uint32_t* edges, RleTextDecoder::Decoded& out) {
  const auto d = kLanes;
  auto* const numbers = reinterpret_cast<int32_t*>(edges);
  const size_t count =
      unpack_numbers(reinterpret_cast<const uint8_t*>(text.data()), text.size(), numbers);
  if (count == 0 || numbers[0] < 0) return false;
  // From the second on, lanes hold foreground and background by turns, and become edges in place.
  const int32_t lanes = hn::MaxLanes(d);
  const auto odd = hn::And(hn::Iota(d, 0), hn::Set(d, 1));
  const auto last_two = hn::IndicesFromVec(d, hn::Add(odd, hn::Set(d, lanes - 2)));
  const auto last = hn::IndicesFromVec(d, hn::Set(d, lanes - 1));
  auto counts = hn::Zero(d);
  auto pixels = hn::Set(d, numbers[0]);
  auto totals = hn::Zero(d);
  auto all_bits = hn::Zero(d);
  for (size_t i = 1; i < count; i += lanes) {
    counts =
        hn::Add(running_sums<2>(hn::LoadU(d, numbers + i)), hn::TableLookupLanes(counts, last_two));
    const auto real = hn::IfThenElseZero(hn::FirstN(d, std::min<size_t>(count - i, lanes)), counts);
    if (kEdges) pixels = hn::Add(running_sums<1>(real), hn::TableLookupLanes(pixels, last));
    hn::StoreU(kEdges ? pixels : real, d, numbers + i);
    totals = hn::Add(totals, real);
    all_bits = hn::Or3(all_bits, real, totals);
  }
  // So no count is negative, and no sum overflows.
  if (!hn::AllTrue(d, hn::Eq(hn::ShiftRight<27>(all_bits), hn::Zero(d)))) return false;
  const auto sum_of = [&](int32_t parity) HWY_ATTR {
    return static_cast<uint32_t>(
        hn::ReduceSum(d, hn::IfThenElseZero(hn::Eq(odd, hn::Set(d, parity)), totals)));
  };
  const uint32_t area = sum_of(0);
  const uint32_t total = edges[0] + area + sum_of(1);
  out = {{edges, kEdges ? count & ~size_t{1} : 0}, total, area};
  if (count == 1) return true;
  out.first = edges[0];
  out.end = kEdges ? out.edges.back() : total - (count % 2 == 1 ? edges[count - 1] : 0);
  return true;
}

bool decode(std::string_view text, uint32_t* room, bool edges, RleTextDecoder::Decoded& out) {
  return edges ? decode_as<true>(text, room, out) : decode_as<false>(text, room, out);
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(decode);

bool decode_rle_quickly(std::string_view text, uint32_t* room, bool edges,
                        RleTextDecoder::Decoded& out) {
  return HWY_DYNAMIC_DISPATCH(decode)(text, room, edges, out);
}

}  // namespace boresight::detail
#endif

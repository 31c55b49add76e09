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

// Returns how many it wrote, or 0.
HWY_INLINE size_t unpack_numbers(const uint8_t* text, size_t size, int32_t* out) {
  constexpr int kLongest = 6;
  const auto d = kLanes;
  const hn::Rebind<uint8_t, decltype(kLanes)> bytes;
  const auto load = [&](const uint8_t* at) HWY_ATTR {
    return hn::Sub(hn::PromoteTo(d, hn::LoadU(bytes, at)), hn::Set(d, '0'));
  };
  const auto data_bits = hn::Set(d, 31);
  auto all_bits = hn::Zero(d);
  size_t count = 0;
  size_t i = 0;
  for (; i < size; i += hn::Lanes(d)) {
    const auto last = load(text + i);
    all_bits = hn::Or(all_bits, last);
    const auto ends = hn::Le(last, data_bits);
    auto value = hn::ShiftRight<27>(hn::ShiftLeft<27>(last));
    auto going = ends;
    const auto extend = [&](int back) HWY_ATTR {
      const auto before = load(text + i - back);
      going = hn::MaskedGt(going, before, data_bits);
      value = hn::IfThenElse(going, hn::OrAnd(hn::ShiftLeft<5>(value), before, data_bits), value);
    };
    extend(1);
    extend(2);
    for (int back = 3; !hn::AllFalse(d, going); ++back) {
      if (back > kLongest) return 0;
      extend(back);
    }
    // Not CompressStore, which on Zen 4 takes a hundred cycles.
    hn::StoreU(hn::Compress(value, ends), d, out + count);
    count += hn::CountTrue(d, ends);
  }
  const bool in_alphabet = hn::AllTrue(d, hn::Eq(hn::ShiftRight<6>(all_bits), hn::Zero(d)));
  return in_alphabet && text[size - 1] < '0' + 32 ? count - (i - size) : 0;  // Less the padding's.
}

// Each lane plus those `kStep`, 2 `kStep` and so on below it.
template <size_t kStep>
HWY_INLINE Vector running_sums(Vector v) {
  if constexpr (kStep < hn::MaxLanes(kLanes))
    return running_sums<2 * kStep>(hn::Add(v, hn::SlideUpLanes(kLanes, v, kStep)));
  return v;
}

bool decode(std::string_view text, uint32_t* edges, RleTextDecoder::Decoded& out) {
  const auto d = kLanes;
  auto* const numbers = reinterpret_cast<int32_t*>(edges);
  const size_t count = unpack_numbers(reinterpret_cast<const uint8_t*>(text.data()), text.size(), numbers);
  if (count == 0 || numbers[0] < 0) return false;
  // From the second on, lanes hold foreground and background by turns, and become edges in place.
  const int32_t lanes = hn::MaxLanes(d);
  const auto odd = hn::And(hn::Iota(d, 0), hn::Set(d, 1));
  const auto last_two = hn::IndicesFromVec(d, hn::Add(odd, hn::Set(d, lanes - 2)));
  const auto last = hn::IndicesFromVec(d, hn::Set(d, lanes - 1));
  auto counts = hn::Zero(d);
  auto pixels = hn::Set(d, numbers[0]);
  auto totals = hn::Zero(d);
  auto signs = hn::Zero(d);
  for (size_t i = 1; i < count; i += lanes) {
    counts = hn::Add(running_sums<2>(hn::LoadU(d, numbers + i)), hn::TableLookupLanes(counts, last_two));
    const auto real = hn::IfThenElseZero(hn::FirstN(d, std::min<size_t>(count - i, lanes)), counts);
    pixels = hn::Add(running_sums<1>(real), hn::TableLookupLanes(pixels, last));
    hn::StoreU(pixels, d, numbers + i);
    totals = hn::Add(totals, real);
    signs = hn::Or3(signs, real, pixels);
  }
  // Without a sign, no count is negative and no sum has overflowed.
  if (!hn::AllFalse(d, hn::Lt(signs, hn::Zero(d)))) return false;
  const int32_t area = hn::ReduceSum(d, hn::IfThenElseZero(hn::Eq(odd, hn::Zero(d)), totals));
  out = {{edges, count & ~size_t{1}}, edges[count - 1], static_cast<uint32_t>(area)};
  return true;
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(decode);

bool decode_rle_quickly(std::string_view text, uint32_t* edges, RleTextDecoder::Decoded& out) {
  return HWY_DYNAMIC_DISPATCH(decode)(text, edges, out);
}

}  // namespace boresight::detail
#endif

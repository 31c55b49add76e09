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

size_t unpack_numbers(const uint8_t* text, size_t size, uint32_t* numbers) {
  constexpr int kLongest = 7;  // Characters in a 32-bit difference.
  const hn::CappedTag<int32_t, 16> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const auto load = [&](const uint8_t* at) HWY_ATTR {
    return hn::Sub(hn::PromoteTo(d, hn::LoadU(bytes, at)), hn::Set(d, '0'));
  };
  const auto data_bits = hn::Set(d, 31);
  auto all_bits = hn::Zero(d);
  auto* const out = reinterpret_cast<int32_t*>(numbers);
  size_t count = 0;
  for (size_t i = 0; i < size; i += hn::Lanes(d)) {
    const auto last = load(text + i);
    all_bits = hn::Or(all_bits, last);
    const auto ends =
        hn::And(hn::Le(last, data_bits), hn::FirstN(d, std::min<size_t>(size - i, 16)));
    auto value = hn::ShiftRight<27>(hn::ShiftLeft<27>(last));
    auto going = ends;
    const auto extend = [&](int back) HWY_ATTR {
      const auto before = load(text + i - back);
      going = hn::And(going, hn::Gt(before, data_bits));
      value = hn::IfThenElse(going, hn::OrAnd(hn::ShiftLeft<5>(value), before, data_bits), value);
    };
    extend(1);
    extend(2);
    for (int back = 3; !hn::AllFalse(d, going); ++back) {
      if (back > kLongest) return SIZE_MAX;
      extend(back);
    }
    count += hn::CompressStore(value, ends, d, out + count);
  }
  const bool in_alphabet = hn::AllTrue(d, hn::Eq(hn::ShiftRight<6>(all_bits), hn::Zero(d)));
  return in_alphabet && text[size - 1] < '0' + 32 ? count : SIZE_MAX;
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(unpack_numbers);

size_t unpack_rle_numbers(const uint8_t* text, size_t size, uint32_t* numbers) {
  return HWY_DYNAMIC_DISPATCH(unpack_numbers)(text, size, numbers);
}

}  // namespace boresight::detail
#endif

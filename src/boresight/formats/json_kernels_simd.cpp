// Turning decimal text into doubles is most of the cost of reading results. The lengths of numbers
// vary at random, so nothing here branches on them.
#include <array>
#include <bit>
#include <cstdint>

#include "boresight/core/simd.h"
#include "boresight/formats/json_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/formats/json_kernels_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kMaxDigits = 24;
constexpr hn::Full128<uint8_t> kBytes;

// 10^-k is `mantissa` / 2^`shift`, rounded down to 63 bits.
struct Power {
  uint64_t mantissa;
  int shift;
};
constexpr auto kPowers = [] {
  std::array<Power, kMaxDigits> powers{};
  __uint128_t divisor = 1;
  for (Power& power : powers) {
    for (__uint128_t rest = 1;; rest *= 2, ++power.shift) {
      const bool bit = rest >= divisor;
      if (bit) rest -= divisor;
      power.mantissa = power.mantissa * 2 + (bit ? 1 : 0);
      if (power.mantissa >> 62 != 0) break;
    }
    divisor *= 10;
  }
  return powers;
}();

// The 32 bytes from index n on end in n bytes of 0xFF.
constexpr auto kTails = [] {
  std::array<uint8_t, 64> bytes{};
  for (size_t i = 32; i < 64; ++i) bytes[i] = 0xFF;
  return bytes;
}();

HWY_INLINE auto load(const char* at) {
  return hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(at));
}

HWY_INLINE uint64_t digit_bits(const char* at) {
  return hn::BitsFromMask(kBytes,
                          hn::Lt(hn::Sub(load(at), hn::Set(kBytes, '0')), hn::Set(kBytes, 10)));
}

// The digits that end at `end`, as one integer. The last `after_point` follow a point, which is
// passed over. False if they exceed 64 bits.
HWY_INLINE bool read_digits(const char* end, size_t digits, size_t after_point, uint64_t& value) {
  const hn::Full128<int8_t> i8;
  const hn::Full128<int16_t> i16;
  const hn::Full128<int32_t> i32;
  const auto groups_of_four = [&](size_t half) HWY_ATTR {
    const char* const at = end - 32 + half;
    const auto text = hn::BitwiseIfThenElse(hn::LoadU(kBytes, &kTails[after_point + half]),
                                            load(at), load(at - 1));
    const auto ones =
        hn::And(hn::Sub(text, hn::Set(kBytes, '0')), hn::LoadU(kBytes, &kTails[digits + half]));
    const auto pairs =
        hn::SatWidenMulPairwiseAdd(i16, ones, hn::BitCast(i8, hn::Set(i16, 1 << 8 | 10)));
    return hn::WidenMulPairwiseAdd(i32, pairs, hn::BitCast(i16, hn::Set(i32, 1 << 16 | 100)));
  };
  const auto fours = hn::OrderedDemote2To(i16, groups_of_four(0), groups_of_four(16));
  int32_t eights[4];
  hn::StoreU(hn::WidenMulPairwiseAdd(i32, fours, hn::BitCast(i16, hn::Set(i32, 1 << 16 | 10000))),
             i32, eights);
  value =
      eights[1] * uint64_t{10'000'000'000'000'000} + eights[2] * uint64_t{100'000'000} + eights[3];
  return eights[1] < 1844;
}

// digits / 10^places. The true product lies in [high, high + 2), so if both ends round to one
// double, that is the correctly rounded result. Otherwise, about once in 300, false.
HWY_INLINE bool scale_down(uint64_t digits, size_t places, double& value) {
  const Power& power = kPowers[places];
  const int zeros = std::countl_zero(digits | 1);
  const auto high =
      static_cast<int64_t>(static_cast<__uint128_t>(digits << zeros) * power.mantissa >> 64);
  const auto rounded = static_cast<double>(high);
  value =
      rounded * std::bit_cast<double>(static_cast<uint64_t>(1023 + 64 - zeros - power.shift) << 52);
  return rounded == static_cast<double>(high + (digits != 0 ? 2 : 0));
}

// A number without an exponent. Returns its end, or null.
template <bool kConvert>
HWY_INLINE const char* read_plain_number(const char* at, double* out) {
  const bool negative = *at == '-';
  if (negative) ++at;
  const uint64_t others = ~(digit_bits(at) | digit_bits(at + 16) << 16);
  const size_t whole = std::countr_zero(others);
  const size_t point = at[whole] == '.' ? 1 : 0;
  const size_t length = std::countr_zero(others & (others - point));
  const size_t digits = length - point;
  const size_t places = digits - whole;
  const int unusual = int{whole == 0} | int{digits > kMaxDigits} | int{places < point} |
                      (int{*at == '0'} & int{whole > 1}) | int{(at[length] | 0x20) == 'e'};
  if (unusual != 0) return nullptr;
  if constexpr (kConvert) {
    uint64_t integer = 0;
    if (!read_digits(at + length, digits, places | (point ^ 1) << 5, integer)) return nullptr;
    if (!scale_down(integer, places, *out)) return nullptr;
    if (negative && (integer | point) != 0) *out = -*out;  // As in Python, -0 is 0 and -0.0 is not.
  }
  return at + length;
}

template <bool kConvert>
HWY_INLINE size_t read_list(const char*& at, double* out, size_t room) {
  const char* next = at;
  const char* done = at;
  size_t count = 0;
  while (const char* end = read_plain_number<kConvert>(next, kConvert ? out + count : nullptr)) {
    done = end;
    if (++count == room || *end != ',') break;
    next = end + 1;
    if (*next == '\r') ++next;
    if (*next == '\n') ++next;
    if (*next == ' ') ++next;
    if (*next == ' ')
      next += std::countr_one(hn::BitsFromMask(kBytes, hn::Eq(load(next), hn::Set(kBytes, ' '))));
    while (*next == ' ' || *next == '\t') ++next;
  }
  at = done;
  return count;
}

size_t read_numbers(const char*& at, double* out, size_t room) {
  return read_list<true>(at, out, room);
}
size_t skip_numbers(const char*& at, double* unused, size_t room) {
  return read_list<false>(at, unused, room);
}

const char* end_of_plain_text(const char* at) {
  const hn::CappedTag<int8_t, kJsonPadding> d;
  for (;; at += hn::Lanes(d)) {
    const auto text = hn::LoadU(d, reinterpret_cast<const int8_t*>(at));
    const auto special =
        hn::Or(hn::Lt(text, hn::Set(d, ' ')),  // Signed, so non-ASCII bytes too.
               hn::Or(hn::Eq(text, hn::Set(d, '"')), hn::Eq(text, hn::Set(d, '\\'))));
    if (!hn::AllFalse(d, special)) return at + hn::FindKnownFirstTrue(d, special);
  }
}

JsonKernels kernels() { return {read_numbers, skip_numbers, end_of_plain_text}; }

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(kernels);

JsonKernels json_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace boresight::detail
#endif

// Turning decimal text into doubles is most of the cost of reading results. The lengths of numbers
// vary at random, so nothing here branches on them.
#include <array>
#include <bit>
#include <cstdint>

#include "boresight/core/simd.h"
#include "boresight/io/json_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/io/json_kernels_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
// Every CPU with AVX2 has LZCNT. Highway leaves it out, and its stand-in is slow on AMD's.
#if HWY_ARCH_X86_64 && HWY_COMPILER_GCC_ACTUAL && HWY_TARGET <= HWY_AVX2
#pragma GCC target("lzcnt")
#endif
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

constexpr double kExactPowers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};

HWY_INLINE auto load(const char* at) {
  return hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(at));
}

constexpr hn::Full128<int16_t> kShorts;
constexpr hn::Full128<int32_t> kInts;

// Of the digits that end at `end`, the last 16 (for a `half` of 16) or the 16 before those (for 0),
// in fours. The last `after_point` follow a point, which is passed over.
HWY_INLINE auto groups_of_four(const char* end, size_t digits, size_t after_point, size_t half) {
  const hn::Full128<int8_t> i8;
  const char* const at = end - 32 + half;
  const auto text =
      hn::BitwiseIfThenElse(hn::LoadU(kBytes, &kTails[after_point + half]), load(at), load(at - 1));
  const auto ones =
      hn::And(hn::Sub(text, hn::Set(kBytes, '0')), hn::LoadU(kBytes, &kTails[digits + half]));
  const auto pairs =
      hn::SatWidenMulPairwiseAdd(kShorts, ones, hn::BitCast(i8, hn::Set(kShorts, 1 << 8 | 10)));
  return hn::WidenMulPairwiseAdd(kInts, pairs, hn::BitCast(kShorts, hn::Set(kInts, 1 << 16 | 100)));
}

// Those digits as one integer. False if they exceed 64 bits.
template <bool kLong>
HWY_INLINE bool read_digits(const char* end, size_t digits, size_t after_point, uint64_t& value) {
  const auto low = groups_of_four(end, digits, after_point, 16);
  const auto fours =
      hn::OrderedDemote2To(kShorts, low, kLong ? groups_of_four(end, digits, after_point, 0) : low);
  uint64_t eights[2];
  const auto joined =
      hn::WidenMulPairwiseAdd(kInts, fours, hn::BitCast(kShorts, hn::Set(kInts, 1 << 16 | 10000)));
  hn::StoreU(hn::BitCast(hn::Full128<uint64_t>(), joined), hn::Full128<uint64_t>(), eights);
  const uint64_t top = kLong ? eights[1] >> 32 : 0;
  value = top * 10'000'000'000'000'000 + (eights[0] & UINT32_MAX) * 100'000'000 + (eights[0] >> 32);
  return top < 1844;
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

// The numbers in 64 bytes of a list, as a bit per byte.
struct Block {
  uint64_t firsts;      // Each number's first digit,
  uint64_t whole_ends;  // the byte after its whole part,
  uint64_t ends;        // and the byte after its last digit. Empty if anything is unusual.
  uint64_t minuses;
  uint64_t bodies;  // Digits and points.
  bool closes;      // No comma follows the last.
};

// Checks the grammar of all of a block's numbers at once. Adding a bit to a run of ones carries it
// to the run's end, which moves every number's cursor past its spaces or its digits in one step.
HWY_INLINE Block classify(const char* at) {
  const hn::CappedTag<uint8_t, 64> d;
  uint64_t digits = 0;
  uint64_t zeros = 0;
  uint64_t points = 0;
  uint64_t commas = 0;
  uint64_t minuses = 0;
  uint64_t spaces = 0;
  // White space is what finds itself in this table by its low four bits.
  const auto blanks =
      hn::Dup128VecFromValues(d, ' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', 0, 0, '\r', 0, 0);
  HWY_UNROLL(4)
  for (size_t i = 0; i < 64; i += hn::Lanes(d)) {
    const auto text = hn::LoadU(d, reinterpret_cast<const uint8_t*>(at) + i);
    const auto is = [&](uint8_t c) HWY_ATTR { return hn::Eq(text, hn::Set(d, c)); };
    digits |= hn::BitsFromMask(d, hn::Lt(hn::Sub(text, hn::Set(d, '0')), hn::Set(d, 10))) << i;
    zeros |= hn::BitsFromMask(d, is('0')) << i;
    points |= hn::BitsFromMask(d, is('.')) << i;
    commas |= hn::BitsFromMask(d, is(',')) << i;
    minuses |= hn::BitsFromMask(d, is('-')) << i;
    spaces |= hn::BitsFromMask(
                  d, hn::Eq(text, hn::TableLookupBytes(blanks, hn::And(text, hn::Set(d, 15)))))
              << i;
  }
  const uint64_t stops = ~(digits | points | commas | minuses | spaces) | (spaces & digits << 1);
  const uint64_t stop = stops & -stops;
  const uint64_t closer = (at[std::countr_zero(stops) % 64] | 0x20) == 'e' ? 0 : stop & digits << 1;
  const uint64_t ends = (commas & (stop - 1)) | closer;
  const uint64_t inside = UINT64_MAX >> std::countl_zero(ends | 1);

  const uint64_t past_spaces = (ends << 1 | 1) + (spaces &= ~closer);
  const uint64_t starts = past_spaces & ~spaces;
  const uint64_t firsts = (starts & ~minuses) | minuses << 1;
  const uint64_t whole_ends = (firsts + digits) & ~digits;
  const uint64_t fraction_ends = ((points << 1) + digits) & ~digits;
  const uint64_t faults = (past_spaces & spaces) | (minuses & ~starts) |
                          ((firsts | points << 1) & ~digits) | ((firsts & zeros) << 1 & digits) |
                          (points & ~whole_ends) | (whole_ends & ~(points | ends)) |
                          (fraction_ends & ~ends);
  return {firsts,
          whole_ends,
          (faults & inside) == 0 ? ends : 0,
          minuses,
          (digits | points) & inside,
          closer != 0};
}

// Whether a number has 16 characters or more. In most files nearly all blocks answer alike.
HWY_INLINE bool has_long_number(const Block& block) {
  uint64_t runs = block.bodies & block.bodies >> 1;
  runs &= runs >> 2;
  runs &= runs >> 4;
  return (runs & runs >> 8) != 0;
}

// Converts the block's first number, and moves on to the next.
template <bool kLong>
HWY_INLINE bool convert_first(const char* at, Block& block, double& out) {
  const size_t first = std::countr_zero(block.firsts);
  const size_t whole_end = std::countr_zero(block.whole_ends);
  const size_t end = std::countr_zero(block.ends);
  const size_t point = whole_end != end ? 1 : 0;
  const size_t digits = end - first - point;
  const size_t places = end - whole_end - point;
  uint64_t integer = 0;
  if ((kLong && digits > kMaxDigits) ||
      !read_digits<kLong>(at + end, digits, places | (point ^ 1) << 5, integer))
    return false;
  if constexpr (kLong) {
    if (!scale_down(integer, places, out)) return false;
  } else {  // Both sides are exact, so the division rounds correctly.
    out = static_cast<double>(static_cast<int64_t>(integer)) / kExactPowers[places];
  }
  // As in Python, -0 is 0 and -0.0 is not.
  if ((block.minuses << 1 >> first & 1) != 0 && (integer | point) != 0) out = -out;
  block.firsts &= block.firsts - 1;
  block.whole_ends &= block.whole_ends - 1;
  return true;
}

template <bool kConvert>
HWY_INLINE size_t read_list(const char*& at, double* out, size_t room) {
  size_t count = 0;
  for (const char* text = at;; text = at + 1) {
    Block block = classify(text);
    if (block.ends == 0) return count;
    if (!kConvert && room == SIZE_MAX) {
      count += std::popcount(block.ends);
      at = text + std::bit_width(block.ends) - 1;
    } else {
      const bool is_long = kConvert && has_long_number(block);
      for (; block.ends != 0; block.ends &= block.ends - 1) {
        if (kConvert && !(is_long ? convert_first<true>(text, block, out[count])
                                  : convert_first<false>(text, block, out[count])))
          return count;
        at = text + std::countr_zero(block.ends);
        if (++count == room) return count;
      }
    }
    if (block.closes) return count;
  }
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

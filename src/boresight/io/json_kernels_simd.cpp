// Turning decimal text into doubles is most of the cost of reading results. The lengths of numbers
// vary at random, so nothing here branches on them.
#include <array>
#include <bit>
#include <charconv>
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

// The 32 bytes from index n on end in n bytes of 0xFF.
constexpr auto kTails = [] {
  std::array<uint8_t, 64> bytes{};
  for (size_t i = 32; i < 64; ++i) bytes[i] = 0xFF;
  return bytes;
}();

constexpr hn::Full128<int16_t> kShorts;
constexpr hn::Full128<int32_t> kInts;
constexpr hn::CappedTag<uint8_t, 32> kWide;

template <typename D>
HWY_INLINE auto load(D d, const char* at) {
  return hn::LoadU(d, reinterpret_cast<const uint8_t*>(at));
}

// A vector of the 32 digits that end at `end`, from the `first` on, in fours. The last
// `after_point` follow a point, which is passed over.
template <typename D>
HWY_INLINE auto groups_of_four(D d, const char* end, size_t digits, size_t after_point, size_t first) {
  const hn::Repartition<int8_t, D> i8;
  const hn::Repartition<int16_t, D> i16;
  const hn::Repartition<int32_t, D> i32;
  const char* const at = end - 32 + first;
  const auto text = hn::BitwiseIfThenElse(hn::LoadU(d, &kTails[after_point + first]), load(d, at), load(d, at - 1));
  const auto ones = hn::And(hn::And(text, hn::Set(d, 15)), hn::LoadU(d, &kTails[digits + first]));
  const auto pairs = hn::SatWidenMulPairwiseAdd(i16, ones, hn::BitCast(i8, hn::Set(i16, 1 << 8 | 10)));
  return hn::WidenMulPairwiseAdd(i32, pairs, hn::BitCast(i16, hn::Set(i32, 1 << 16 | 100)));
}

template <bool kLong>
HWY_INLINE auto all_groups_of_four(const char* end, size_t digits, size_t after_point) {
#if HWY_MAX_BYTES >= 32
  if constexpr (kLong) {
    const auto both = groups_of_four(kWide, end, digits, after_point, 0);
    return hn::OrderedDemote2To(kShorts, hn::UpperHalf(kInts, both), hn::LowerHalf(kInts, both));
  }
#endif
  const auto low = groups_of_four(kBytes, end, digits, after_point, 16);
  return hn::OrderedDemote2To(kShorts, low, kLong ? groups_of_four(kBytes, end, digits, after_point, 0) : low);
}

// Those digits as one integer. False if they exceed 64 bits.
template <bool kLong>
HWY_INLINE bool read_digits(const char* end, size_t digits, size_t after_point, uint64_t& value) {
  const auto fours = all_groups_of_four<kLong>(end, digits, after_point);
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

// A bit for each of 32 bytes, from `test(offset)`, which gives the mask of one vector of them.
template <typename Test>
HWY_INLINE uint32_t bits_of_32(const Test& test) {
  uint32_t bits = 0;
  for (size_t i = 0; i < 32; i += hn::MaxLanes(kWide)) bits |= hn::BitsFromMask(kWide, test(i)) << i;
  return bits;
}

// Bytes past the 32nd count as others too.
HWY_INLINE uint64_t other_than_digits(const char* at) {
  return ~uint64_t{bits_of_32([&](size_t i) HWY_ATTR {
    return hn::Lt(hn::Sub(load(kWide, at + i), hn::Set(kWide, '0')), hn::Set(kWide, 10));
  })};
}

// The holes return their end, or null. The pattern's next text rules out whatever else may follow.
HWY_INLINE const char* whole_hole(const char* at, double& out) {
  const size_t digits = std::countr_zero(other_than_digits(at));
  if (HWY_UNLIKELY(digits - 1 >= 15 || (*at == '0' && digits > 1))) return nullptr;
  uint64_t value = 0;
  read_digits<false>(at + digits, digits, 32, value);
  out = static_cast<double>(static_cast<int64_t>(value));
  return at + digits;
}

// For a number that is valid up to its exponent.
HWY_NOINLINE const char* rare_number(const char* at, double& out) {
  const auto [end, error] = std::from_chars(at, at + kJsonPadding, out);
  return error == std::errc() ? end : nullptr;
}

template <bool kNegative>
HWY_INLINE const char* number_hole(const char* at, double& out) {
  const uint64_t others = other_than_digits(at);
  const size_t whole = std::countr_zero(others);
  size_t end = whole;
  size_t digits = whole;
  size_t places = 0;
  size_t after_point = 32;
  if (at[whole] == '.') {
    end = std::countr_zero(others & (others - 1));
    digits = end - 1;
    places = after_point = digits - whole;
  }
  // A leading zero is as likely as not, so it takes no branch.
  const size_t longest_whole = *at == '0' ? 1 : kMaxDigits;
  if (HWY_UNLIKELY(whole - 1 >= longest_whole || after_point == 0)) return nullptr;
  uint64_t integer = 0;
  bool done = (at[end] | 0x20) != 'e';
  if (digits <= 12) {  // Up to 15 would be exact, but numbers in full often have as few.
    read_digits<false>(at + end, digits, after_point, integer);
    out = static_cast<double>(static_cast<int64_t>(integer)) / kExactPowers[places];
  } else {
    done = done && digits <= kMaxDigits && read_digits<true>(at + end, digits, after_point, integer) &&
           scale_down(integer, places, out);
  }
  if (HWY_UNLIKELY(!done)) return rare_number(at - (kNegative ? 1 : 0), out);
  if (kNegative && (integer | places) != 0) out = -out;
  return at + end;
}

// Takes printable ASCII, and no escape but that of the backslash, which masks are full of.
HWY_INLINE const char* text_hole(const char* at, char* text, size_t& used, double* out) {
  const hn::CappedTag<uint8_t, kJsonPadding> d;
  const hn::RebindToSigned<decltype(d)> i8;
  auto* const bytes = reinterpret_cast<uint8_t*>(text);
  const size_t first = used;
  for (;;) {
    if (used > PatternMatch::kTextRoom) return nullptr;
    const auto chunk = load(d, at);
    hn::StoreU(chunk, d, bytes + used);
    const uint64_t special = hn::BitsFromMask(
        d, hn::Or(hn::RebindMask(d, hn::Lt(hn::BitCast(i8, chunk), hn::Set(i8, ' '))),
                  hn::Or(hn::Eq(chunk, hn::Set(d, '"')), hn::Eq(chunk, hn::Set(d, '\\')))));
    const size_t plain = std::min<size_t>(std::countr_zero(special), hn::Lanes(d));
    const size_t stopped = special != 0 ? 1 : 0;
    at += plain;
    used += plain;
    if ((stopped & (size_t{at[0] != '\\'} | size_t{at[1] != '\\'})) != 0) break;
    at += 2 * stopped;
    used += stopped;
  }
  if (*at != '"') return nullptr;
  out[0] = static_cast<double>(static_cast<int64_t>(first));
  out[1] = static_cast<double>(static_cast<int64_t>(used - first));
  for (size_t i = 0; i < kJsonPadding; i += hn::Lanes(d)) hn::StoreU(hn::Set(d, '0'), d, bytes + used + i);
  used += kJsonPadding;
  return at;
}

const char* match_record(const PatternStep* steps, const char* at, PatternMatch& out) {
  double* const values = out.values;
  size_t used = kJsonPadding;
  for (const PatternStep* step = steps;;) {
    const uint32_t differing = bits_of_32([&](size_t i) HWY_ATTR {
      return hn::Ne(load(kWide, at + i), load(kWide, step->text.data() + i));
    });
    const char* end = nullptr;
    if (HWY_LIKELY((differing & step->mask) == 0)) {
      end = at + step->size;
      if (HWY_LIKELY(step->hole == PatternStep::kNumber)) {
        end = HWY_UNLIKELY(*end == '-') ? number_hole<true>(end + 1, values[step->slot])
                                        : number_hole<false>(end, values[step->slot]);
      } else if (step->hole == PatternStep::kWhole) {
        end = whole_hole(end, values[step->slot]);
      } else if (step->hole == PatternStep::kEnd) {
        out.label = step->slot;
        return end;
      } else if (step->hole == PatternStep::kText) {
        end = text_hole(end, out.text, used, values + step->slot);
      }
    }
    if (HWY_LIKELY(end != nullptr)) {
      at = end;
      ++step;
    } else if (step->other != 0) {
      step = steps + step->other;
    } else {
      return nullptr;
    }
  }
}

JsonKernels kernels() { return {read_numbers, skip_numbers, end_of_plain_text, match_record}; }

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(kernels);

JsonKernels json_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

}  // namespace boresight::detail
#endif

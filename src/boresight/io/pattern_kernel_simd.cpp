// Two passes over a span of text. The first walks the patterns, and lines each number's digits up
// in 32 bytes. The second turns a vector of those into doubles at a time. Neither waits on the
// other's arithmetic, and neither branches on a number's length.
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>

#include "boresight/core/simd.h"
#include "boresight/io/json_kernels.h"
#include "boresight/io/pattern_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/io/pattern_kernel_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kSpan = 16 << 10;  // So a longer record never fits.
constexpr size_t kMostNumbers = kSpan / 2 + 64;
constexpr size_t kMostRecords = 512;
constexpr size_t kMostTexts = 512;
constexpr size_t kMostDigits = 22;  // Up to there, powers of ten are exact.
constexpr hn::CappedTag<uint8_t, 32> kWide;
constexpr hn::CappedTag<uint8_t, 64> kBlock;

constexpr auto kTens = [] {
  std::array<double, 32> tens{1};
  for (size_t i = 1; i < tens.size(); ++i) tens[i] = 10 * tens[i - 1];
  return tens;
}();

struct Scratch {
  alignas(64) uint8_t digits[kMostNumbers][32];
  alignas(64) double numbers[kMostNumbers];  // At first, what divides the digits; or NaN.
  const char* starts[kMostNumbers];
  uint64_t others[kSpan / 64 + 4];  // A bit for each byte that is not a digit.
  MatchedRecord records[kMostRecords];
  std::string_view texts[kMostTexts];
  uint8_t characters[kSpan + (kMostTexts + 4) * kJsonPadding];
};

template <typename D>
HWY_INLINE auto load(D d, const void* at, size_t offset = 0) {
  return hn::LoadU(d, static_cast<const uint8_t*>(at) + offset);
}

// A bit for each of `count` bytes, from `test(offset)`, which gives the mask of one vector of them.
template <typename D, typename Test>
HWY_INLINE uint64_t bits_of(D d, size_t count, const Test& test) {
  uint64_t bits = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < count; i += hn::MaxLanes(d)) bits |= hn::BitsFromMask(d, test(i)) << i;
  return bits;
}

// For a number that is valid up to its exponent. Returns its end, or null.
HWY_NOINLINE const char* rare_number(const char* at, double& out) {
  const auto [end, error] = std::from_chars(at, at + kJsonPadding, out);
  return error == std::errc() ? end : nullptr;
}

// The holes take and return offsets in the span, with 0 for a misfit. The pattern's next text rules
// out whatever else may follow them.
struct Walk {
  const char* base;
  size_t span;
  Scratch& out;
  size_t numbers = 0;
  size_t texts = 0;
  size_t characters = kJsonPadding;

  // `first` is that of the digits.
  template <bool kNegative, bool kWhole>
  HWY_INLINE size_t number(size_t first) {
    uint64_t others = 0;
    std::memcpy(&others, reinterpret_cast<const char*>(out.others) + first / 8, sizeof others);
    others >>= first % 8;
    const char* const at = base + first;
    const size_t whole = std::countr_zero(others);
    size_t size = whole;
    size_t digits = whole;
    size_t after_point = 32;
    if (!kWhole && at[whole % 32] == '.') {
      size = std::countr_zero(others & (others - 1));
      digits = size - 1;
      after_point = digits - whole;
    }
    // A leading zero is as likely as not, so it takes no branch.
    const size_t longest_whole = *at == '0' ? 1 : kWhole ? 15 : kMostDigits;
    if (HWY_UNLIKELY(whole - 1 >= longest_whole || after_point == 0 || size > 30)) return 0;
    for (size_t i = 0; i < 32; i += hn::Lanes(kWide)) {
      const auto text =
          hn::BitwiseIfThenElse(load(kWide, &kTails[after_point], i),
                                load(kWide, at + size - 32, i), load(kWide, at + size - 33, i));
      hn::Store(hn::And(text, load(kWide, &kTails[digits], i)), kWide, out.digits[numbers] + i);
    }
    double& divisor = out.numbers[numbers];
    out.starts[numbers++] = at - (kNegative ? 1 : 0);
    // As in Python, -0 is 0 and -0.0 is not.
    divisor =
        kNegative && (size > 1 || *at != '0') ? -kTens[after_point % 32] : kTens[after_point % 32];
    if (kWhole || HWY_LIKELY((at[size] | 0x20) != 'e' && digits <= kMostDigits))
      return first + size;
    const char* const end = rare_number(out.starts[numbers - 1], divisor);
    divisor = NAN;
    return end == nullptr ? 0 : end - base;
  }

  // Takes printable ASCII, and no escape but that of the backslash, which masks are full of.
  HWY_INLINE size_t text(size_t at) {
    const auto d = kBlock;
    const hn::RebindToSigned<decltype(kBlock)> i8;
    if (texts == kMostTexts) return 0;
    uint8_t* const first = out.characters + characters;
    uint8_t* end = first;
    for (;;) {
      if (at >= span) return 0;
      const auto chunk = load(d, base, at);
      hn::StoreU(chunk, d, end);
      const uint64_t special = hn::BitsFromMask(
          d, hn::Or(hn::RebindMask(d, hn::Lt(hn::BitCast(i8, chunk), hn::Set(i8, ' '))),
                    hn::Or(hn::Eq(chunk, hn::Set(d, '"')), hn::Eq(chunk, hn::Set(d, '\\')))));
      if (special == 0) {
        at += hn::Lanes(d);
        end += hn::Lanes(d);
        continue;
      }
      at += std::countr_zero(special);
      end += std::countr_zero(special);
      if (base[at] != '\\' || base[at + 1] != '\\') break;
      at += 2;
      ++end;
    }
    for (size_t i = 0; i < kJsonPadding; i += hn::Lanes(d)) hn::StoreU(hn::Set(d, '0'), d, end + i);
    out.texts[texts++] = {reinterpret_cast<const char*>(first), static_cast<size_t>(end - first)};
    characters += end - first + kJsonPadding;
    return at;
  }
};

// From inside the first list to its last number's end. Only lists on one line are taken.
HWY_NOINLINE size_t unread_lists(const char* base, size_t first) {
  const auto skip_numbers = json_kernels().skip_numbers;
  for (const char* at = base + first;; at += at[2] == ' ' ? 4 : 3) {
    if (skip_numbers(at, nullptr, SIZE_MAX) == 0) return 0;
    if (std::memcmp(at, "],[", 3) != 0 && std::memcmp(at, "], [", 4) != 0) return at - base;
  }
}

// Returns the record's last step and moves `at` to the next record, or returns null.
HWY_INLINE const PatternStep* walk_record(const PatternStep* steps, Walk& walk, size_t& at) {
  for (const PatternStep* step = steps; at < walk.span;) {
    const uint64_t differing = bits_of(kWide, 32, [&](size_t i) HWY_ATTR {
      return hn::Ne(load(kWide, walk.base + at, i), load(kWide, step->text.data(), i));
    });
    size_t end = 0;
    if (HWY_LIKELY((differing & step->mask) == 0)) {
      end = at + step->size;
      if (HWY_LIKELY(step->hole == PatternStep::kNumber)) {
        end = HWY_UNLIKELY(walk.base[end] == '-') ? walk.number<true, false>(end + 1)
                                                  : walk.number<false, false>(end);
      } else if (step->hole == PatternStep::kWhole) {
        end = walk.number<false, true>(end);
      } else if (step->hole == PatternStep::kEnd) {
        at = end - 1;
        return step;
      } else if (step->hole == PatternStep::kText) {
        end = walk.text(end);
      } else if (step->hole == PatternStep::kUnreadLists) {
        end = unread_lists(walk.base, end);
      }
      if (HWY_UNLIKELY(end == 0)) return nullptr;
      at = end;
      ++step;
    } else if (step->other != 0) {
      step = steps + step->other;
    } else {
      break;
    }
  }
  return nullptr;
}

// The digits are an integer, which two doubles hold exactly. The quotient is rounded once, then
// corrected by its remainder. Where that leaves a doubt, the library decides.
void convert(Scratch& scratch, size_t count) {
  const hn::CappedTag<double, 8> d;
  const hn::Repartition<uint8_t, decltype(d)> u8;
  const hn::Repartition<int8_t, decltype(d)> i8;
  const hn::Repartition<int16_t, decltype(d)> i16;
  const hn::Repartition<int32_t, decltype(d)> i32;
  const hn::Repartition<uint64_t, decltype(d)> u64;
  const size_t lanes = hn::Lanes(d);
  std::memset(scratch.digits[count], 0, 32 * lanes);
  std::fill_n(scratch.numbers + count, lanes, 1);
  for (size_t i = 0; i < count; i += lanes) {
    const auto fours = [&](size_t part) HWY_ATTR {
      const auto ones =
          hn::And(load(u8, scratch.digits + i, part * hn::Lanes(u8)), hn::Set(u8, 15));
      const auto pairs =
          hn::SatWidenMulPairwiseAdd(i16, ones, hn::BitCast(i8, hn::Set(i16, 1 << 8 | 10)));
      return hn::WidenMulPairwiseAdd(i32, pairs, hn::BitCast(i16, hn::Set(i32, 1 << 16 | 100)));
    };
    const auto eights = [&](size_t half) HWY_ATTR {
      const auto both = hn::OrderedDemote2To(i16, fours(2 * half), fours(2 * half + 1));
      return hn::BitCast(
          u64, hn::WidenMulPairwiseAdd(i32, both, hn::BitCast(i16, hn::Set(i32, 1 << 16 | 10000))));
    };
    const auto real = [&](auto integer) HWY_ATTR {
      const auto magic = hn::Set(d, 0x1p52);
      return hn::Sub(hn::Or(hn::BitCast(d, integer), magic), magic);
    };
    const auto first = eights(0);
    const auto second = eights(1);
    const auto last_16 = hn::ConcatOdd(u64, second, first);
    const auto upper =
        hn::MulAdd(real(hn::ShiftRight<32>(hn::ConcatEven(u64, second, first))), hn::Set(d, 1e8),
                   real(hn::And(last_16, hn::Set(u64, UINT32_MAX))));
    const auto high = hn::Mul(upper, hn::Set(d, 1e8));
    const auto low = real(hn::ShiftRight<32>(last_16));
    const auto sum = hn::Add(high, low);
    const auto lost = hn::Sub(low, hn::Sub(sum, high));
    const auto divisor = hn::Load(d, scratch.numbers + i);
    const auto quotient = hn::Div(sum, divisor);
#if HWY_NATIVE_FMA
    const auto rest = hn::Div(hn::Add(hn::NegMulAdd(quotient, divisor, sum), lost), divisor);
    const auto value = hn::MulAdd(rest, hn::Set(d, 1 + 0x1p-40), quotient);
    const auto sure = hn::Eq(value, hn::MulAdd(rest, hn::Set(d, 1 - 0x1p-40), quotient));
#else
    const auto value = quotient;
    const auto sure = hn::And(hn::Eq(lost, hn::Zero(d)), hn::Eq(value, value));
#endif
    hn::Store(value, d, scratch.numbers + i);
    const auto exact = hn::Lt(upper, hn::Set(d, 0x1p53 / 390625));  // 1e8 is 390625 * 2^8.
    for (uint64_t doubts = hn::BitsFromMask(d, hn::Not(hn::And(sure, exact))); doubts != 0;
         doubts &= doubts - 1) {
      const size_t at = i + std::countr_zero(doubts);
      rare_number(scratch.starts[at], scratch.numbers[at]);
    }
  }
}

std::span<const MatchedRecord> match(const PatternStep* steps, std::string_view text,
                                     const char* limit) {
  thread_local const auto kScratch = std::make_unique_for_overwrite<Scratch>();
  Scratch& scratch = *kScratch;
  Walk walk{text.data(), std::min(text.size(), kSpan), scratch};
  size_t block = 0;
  for (; 64 * block < walk.span; ++block) {
    scratch.others[block] = ~bits_of(kBlock, 64, [&](size_t i) HWY_ATTR {
      return hn::Lt(hn::Sub(load(kBlock, text.data(), 64 * block + i), hn::Set(kBlock, '0')),
                    hn::Set(kBlock, 10));
    });
  }
  std::fill_n(scratch.others + block, 2,
              UINT64_MAX);  // A number that this cuts short fits no text.
  std::memset(scratch.characters, '0', kJsonPadding);
  size_t count = 0;
  size_t numbers = 0;
  for (size_t at = 0; count < kMostRecords && text.data() + at < limit;) {
    const size_t start = at;
    const size_t texts = walk.texts;
    const PatternStep* const last = walk_record(steps, walk, at);
    if (last == nullptr) break;
    scratch.records[count++] = {text.data() + at, scratch.numbers + numbers, scratch.texts + texts,
                                last->label};
    numbers = walk.numbers;
    if (2 * at - start > kSpan) break;  // The next would hardly end within the span.
  }
  convert(scratch, numbers);
  return {scratch.records, count};
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(match);

std::span<const MatchedRecord> match_patterns(const PatternStep* steps, std::string_view text,
                                              const char* limit) {
  return HWY_DYNAMIC_DISPATCH(match)(steps, text, limit);
}

}  // namespace boresight::detail
#endif

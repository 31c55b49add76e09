// Most of a mask equals the row above it, so this runs at the speed of memory.
#include <bit>

#include "boresight/core/simd.h"
#include "boresight/geometry/row_changes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/geometry/row_changes_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

// `first` is the place of `row[0]`. `ahead` leads from a pixel to one that is worth fetching.
HWY_INLINE void compare_rows(const uint8_t* row, const uint8_t* above, size_t count,
                             PixelPlace first, ptrdiff_t ahead, std::vector<PixelPlace>& changes) {
  const hn::CappedTag<uint8_t, 64> d;
  const size_t lanes = hn::Lanes(d);
  const auto add = [&](size_t x) {
    changes.push_back({static_cast<uint32_t>(first.x + x), first.y});
  };
  // The first `skipped` lanes have been compared already.
  const auto compare = [&](size_t x, size_t skipped) HWY_ATTR {
    __builtin_prefetch(row + x + ahead, 0, 2);
    const auto changed = hn::Xor(hn::Eq(hn::LoadU(d, row + x), hn::Zero(d)),
                                 hn::Eq(hn::LoadU(d, above + x), hn::Zero(d)));
    for (uint64_t bits = hn::BitsFromMask(d, changed) >> skipped; bits != 0; bits &= bits - 1)
      add(x + skipped + std::countr_zero(bits));
  };
  if (count < lanes) {
    for (size_t x = 0; x < count; ++x) {
      if ((row[x] != 0) != (above[x] != 0)) add(x);
    }
    return;
  }
  size_t x = 0;
  for (; x + lanes <= count; x += lanes) compare(x, 0);
  if (x < count) compare(count - lanes, x + lanes - count);
}

void row_changes(const DenseMask& mask, std::vector<PixelPlace>& changes) {
  // The processor's own prefetcher stops at the end of each page.
  constexpr uint32_t kBytesAhead = 8192;
  const uint32_t rows_ahead = kBytesAhead / mask.width + 1;
  const auto row = [&](uint32_t y) { return mask.pixels + y * mask.row_stride; };
  if (mask.pixels[0] != 0) changes.push_back({0, 0});
  for (uint32_t y = 0; y < mask.height; ++y) {
    const ptrdiff_t ahead = mask.height - y > rows_ahead ? rows_ahead * mask.row_stride : 0;
    if (y == 0) {
      compare_rows(row(0) + 1, row(mask.height - 1), mask.width - 1, {1, 0}, ahead, changes);
    } else {
      compare_rows(row(y), row(y - 1), mask.width, {0, y}, ahead, changes);
    }
  }
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(row_changes);

void find_row_changes(const DenseMask& mask, std::vector<PixelPlace>& changes) {
  HWY_DYNAMIC_DISPATCH(row_changes)(mask, changes);
}

}  // namespace boresight::detail
#endif

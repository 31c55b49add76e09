#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/image/label_runs_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "boresight/image/label_map.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// An item starts a run if any of its bytes differs from the byte one item earlier.
template <size_t kItem>
size_t run_ends_of(const uint8_t* items, size_t count, uint32_t* ends) {
  const hn::CappedTag<uint8_t, 64> d;
  constexpr size_t kBlock = 64;
  constexpr size_t kPrefetched = 2048;
  constexpr uint64_t kLastBit = uint64_t{1} << 63;
  const auto changes_at = [&](size_t at) HWY_ATTR {
    hwy::Prefetch(items + at + kPrefetched);
    uint64_t bits = 0;
    HWY_UNROLL(4)
    for (size_t lane = 0; lane < kBlock; lane += hn::MaxLanes(d)) {
      const uint8_t* const here = items + at + lane;
      bits |= hn::BitsFromMask(d, hn::Ne(hn::LoadU(d, here), hn::LoadU(d, here - kItem))) << lane;
    }
    return bits;
  };
  uint32_t* out = ends;
  // The first few are written whether they exist or not, for a branch on each would be
  // mispredicted.
  const auto take = [&](size_t first_item, uint64_t bits) HWY_ATTR {
    constexpr uint64_t kFirstBytes = [] {
      uint64_t mask = 0;
      for (size_t item = 0; item < kBlock / kItem; ++item) mask |= uint64_t{1} << item * kItem;
      return mask;
    }();
    for (size_t spread = 1; spread < kItem; spread *= 2)
      bits |= bits >> std::min(spread, kItem - spread);
    bits &= kFirstBytes;
    uint32_t* next = out;
    out += std::popcount(bits);
    do {
      HWY_UNROLL(4)
      for (size_t i = 0; i < (kItem == 1 ? kSpareRunEnds : 2); ++i, bits &= bits - 1)
        *next++ =
            first_item + static_cast<uint32_t>(std::countr_zero(bits | kLastBit)) / uint32_t{kItem};
    } while (bits != 0);
  };
  const size_t bytes = count * kItem;
  size_t item = 1;
  for (; item * kItem + kBlock <= bytes; item += kBlock / kItem)
    take(item, changes_at(item * kItem));
  if (item > 1 && item < count) {
    take(item, changes_at(bytes - kBlock) >> (item * kItem + kBlock - bytes));
  } else {
    for (; item < count; ++item) {
      if (std::memcmp(items + item * kItem, items + (item - 1) * kItem, kItem) != 0) *out++ = item;
    }
  }
  *out = count;
  return out + 1 - ends;
}

size_t find_run_ends(const uint8_t* items, size_t count, size_t item_size, uint32_t* ends) {
  switch (item_size) {
    case 1:
      return run_ends_of<1>(items, count, ends);
    case 2:
      return run_ends_of<2>(items, count, ends);
    case 3:
      return run_ends_of<3>(items, count, ends);
    case 4:
      return run_ends_of<4>(items, count, ends);
    default:
      return run_ends_of<8>(items, count, ends);
  }
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(find_run_ends);

size_t find_run_ends(const uint8_t* items, size_t count, size_t item_size, uint32_t* ends) {
  return HWY_DYNAMIC_DISPATCH(find_run_ends)(items, count, item_size, ends);
}

}  // namespace boresight::detail
#endif

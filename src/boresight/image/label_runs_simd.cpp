#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/image/label_runs_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <bit>

#include "boresight/image/label_map.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// An item starts a run if any of its bytes differs from the byte one item earlier.
template <size_t kItem>
size_t run_ends_of(const uint8_t* items, size_t count, uint32_t* ends) {
  const hn::CappedTag<uint8_t, 64> d;
  constexpr size_t kBlock = 64;
  const auto changes_at = [&](size_t at) HWY_ATTR {
    uint64_t bits = 0;
    HWY_UNROLL(4)
    for (size_t lane = 0; lane < kBlock; lane += hn::MaxLanes(d)) {
      const uint8_t* const here = items + at + lane;
      bits |= hn::BitsFromMask(d, hn::Ne(hn::LoadU(d, here), hn::LoadU(d, here - kItem))) << lane;
    }
    return bits;
  };
  uint32_t* out = ends;
  uint32_t last = 0;
  const auto take = [&](size_t at, uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) {
      const auto item = static_cast<uint32_t>((at + std::countr_zero(bits)) / kItem);
      *out = item;
      out += kItem == 1 || item != last ? 1 : 0;
      last = item;
    }
  };
  const size_t bytes = count * kItem;
  size_t at = kItem;
  for (; at + kBlock <= bytes; at += kBlock) take(at, changes_at(at));
  if (at > kItem && at < bytes) {
    take(at, changes_at(bytes - kBlock) >> (at + kBlock - bytes));
  } else {
    for (; at < bytes; ++at) take(at, items[at] != items[at - kItem] ? 1 : 0);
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

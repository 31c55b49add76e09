// The pixels that a mask has in the run [start, end) are the alternating sum of its edges, each
// clamped to the run. So a block of one mask's edges meets a run of the other's in three steps.
#include <algorithm>

#include "boresight/core/simd.h"
#include "boresight/geometry/mask.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/geometry/mask_overlap_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace hn = hwy::HWY_NAMESPACE;

uint32_t overlap_of(EdgeView a, EdgeView b) {
  const hn::CappedTag<uint32_t, 16> d;
  const size_t lanes = hn::Lanes(d);
  auto sums = hn::Zero(d);
  size_t j = 0;
  for (size_t i = 0; i < a.size() && j < b.size(); i += 2 * lanes) {
    const size_t count = std::min(2 * lanes, a.size() - i);
    const uint32_t last = a[i + count - 1];
    if (last <= b[j]) continue;
    // Lanes past the end are zeros, in pairs that cancel.
    const auto left = hn::LoadN(d, &a[i], count);
    const auto right = count > lanes ? hn::LoadN(d, &a[i + lanes], count - lanes) : hn::Zero(d);
    for (; j < b.size() && b[j] < last; j += 2) {
      const auto start = hn::Set(d, b[j]);
      const auto end = hn::Set(d, b[j + 1]);
      sums = hn::Add(sums, hn::Add(hn::Clamp(left, start, end), hn::Clamp(right, start, end)));
    }
    j -= b[j - 1] > last ? 2 : 0;  // That run goes on into the next block.
  }
  return hn::ReduceSum(d, hn::OddEven(sums, hn::Sub(hn::Zero(d), sums)));
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(overlap_of);

uint32_t mask_overlap(EdgeView a, EdgeView b) {
  if (a.size() < b.size()) std::swap(a, b);
  return HWY_DYNAMIC_DISPATCH(overlap_of)(a, b);
}

}  // namespace boresight::detail
#endif

#include "boresight/core/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "boresight/distance/bundle_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cmath>

#include "boresight/distance/bundle.h"

HWY_BEFORE_NAMESPACE();
namespace boresight::detail::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kBundleLines>;
constexpr ptrdiff_t kLanes = hn::MaxLanes(Floats());
constexpr ptrdiff_t kBlock = 8;  // Voxels of a line that are tried, or passed over, together.

// One side of the mask along as many lines as a vector has lanes.
struct Side {
  float* costs;       // [blocks * kBlock, kLanes]: zero on the other side, infinite past the end.
  float* lowest;      // [blocks, kLanes]
  const float* move;  // The squared length of a move, by its signed number of steps.
  ptrdiff_t blocks;
};

// Tries the blocks outwards from `block`, until the move alone costs more than what was found.
HWY_INLINE void search(const Side& side, ptrdiff_t block, hn::Vec<Floats>* best) {
  const Floats d;
  const auto worst_of_best = [&]() HWY_ATTR {
    return hn::Max(hn::Max(hn::Max(best[0], best[1]), hn::Max(best[2], best[3])),
                   hn::Max(hn::Max(best[4], best[5]), hn::Max(best[6], best[7])));
  };
  auto worst = worst_of_best();
  for (ptrdiff_t turn = 0; turn < 2 * side.blocks; ++turn) {
    const ptrdiff_t apart = (turn + 1) / 2;
    const auto gap = hn::Set(d, apart == 0 ? 0 : side.move[(apart - 1) * kBlock + 1]);
    if (hn::AllFalse(d, gap < worst)) return;
    const ptrdiff_t other = turn % 2 == 0 ? block + apart : block - apart;
    if (other < 0 || other >= side.blocks ||
        hn::AllFalse(d, hn::LoadU(d, side.lowest + other * kLanes) + gap < worst)) {
      continue;
    }
    for (ptrdiff_t from = other * kBlock; from < (other + 1) * kBlock; ++from) {
      const auto cost = hn::LoadU(d, side.costs + from * kLanes);
      const float* const move = side.move + (block * kBlock - from);
      HWY_UNROLL(8)
      for (ptrdiff_t i = 0; i < kBlock; ++i) best[i] = hn::Min(best[i], cost + hn::Set(d, move[i]));
    }
    worst = worst_of_best();
  }
}

void relax_side(float* lines, ptrdiff_t length, float sign, const Side& side) {
  const Floats d;
  const auto signs = hn::Set(d, sign);
  const auto infinite = hn::Set(d, HUGE_VALF);
  for (ptrdiff_t block = 0; block < side.blocks; ++block) {
    auto lowest = infinite;
    for (ptrdiff_t at = block * kBlock; at < (block + 1) * kBlock; ++at) {
      const auto cost = at < length
                            ? hn::Max(hn::LoadU(d, lines + at * kBundleLines) * signs, hn::Zero(d))
                            : infinite;
      hn::StoreU(cost, d, side.costs + at * kLanes);
      lowest = hn::Min(lowest, cost);
    }
    hn::StoreU(lowest, d, side.lowest + block * kLanes);
  }
  for (ptrdiff_t block = 0; block < side.blocks; ++block) {
    const ptrdiff_t start = block * kBlock;
    hn::Vec<Floats> best[kBlock];
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kBlock; ++i) {
      best[i] = start + i < length ? hn::LoadU(d, side.costs + (start + i) * kLanes) : hn::Zero(d);
    }
    search(side, block, best);
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kBlock; ++i) {
      if (start + i >= length) break;
      float* const out = lines + (start + i) * kBundleLines;
      hn::StoreU(hn::IfThenElse(best[i] > hn::Zero(d), best[i] * signs, hn::LoadU(d, out)), d, out);
    }
  }
}

void relax_bundle(float* lines, size_t length, float spacing, std::vector<float>& scratch) {
  const auto blocks = static_cast<ptrdiff_t>((length + kBlock - 1) / kBlock);
  const ptrdiff_t padded = blocks * kBlock;
  scratch.resize((padded + blocks) * kLanes + 2 * padded + 1);
  float* const lowest = &scratch[padded * kLanes];
  float* const move = lowest + blocks * kLanes + padded;
  for (ptrdiff_t steps = 0; steps <= padded; ++steps) {
    move[steps] = move[-steps] = static_cast<float>(steps * steps) * spacing * spacing;
  }
  for (size_t lane = 0; lane < kBundleLines; lane += kLanes) {
    for (const float sign : {1.0F, -1.0F}) {
      relax_side(lines + lane, length, sign, {scratch.data(), lowest, move, blocks});
    }
  }
}

}  // namespace boresight::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace boresight::detail {

HWY_EXPORT(relax_bundle);

void relax_bundle(float* lines, size_t length, float spacing, std::vector<float>& scratch) {
  HWY_DYNAMIC_DISPATCH(relax_bundle)(lines, length, spacing, scratch);
}

}  // namespace boresight::detail
#endif

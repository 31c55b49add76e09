#include "boresight/segmentation/nearest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "boresight/core/interrupt.h"

namespace boresight::detail {
namespace {

using Voxel = std::array<int32_t, 3>;

// Both ends are included.
struct VoxelBox {
  Voxel low;
  Voxel high;
};

// A k-d tree of a surface's runs, in which each node has the bounds of its own.
class SurfaceTree {
 public:
  SurfaceTree(std::span<const SurfaceRun> surface, const std::array<double, 3>& spacing)
      : spacing_(spacing) {
    for (const SurfaceRun& run : surface) {
      const Voxel before = {run.z, run.y, run.first - 1};
      if (!runs_.empty() && runs_.back().high == before) {
        runs_.back().high[2] = run.last;
      } else {
        runs_.push_back({{run.z, run.y, run.first}, {run.z, run.y, run.last}});
      }
    }
    while (runs_.size() > leaves_ * kLeafRuns) leaves_ *= 2;
    bounds_.resize(2 * leaves_);
    build(1, 0, leaves_);
  }

  // The search starts from the leaf that held the previous answer, and widens from there.
  double squared_distance(const Voxel& point) {
    point_ = point;
    best_ = HUGE_VAL;
    size_t node = best_leaf_ == 0 ? leaves_ : best_leaf_;
    for (search(node); node > 1; node /= 2) {
      if (squared_distance_to(bounds_[node ^ 1]) < best_) search(node ^ 1);
    }
    return best_;
  }

 private:
  static constexpr size_t kLeafRuns = 8;

  [[nodiscard]] size_t first_run_of(size_t leaf) const {
    return leaf * runs_.size() >> std::countr_zero(leaves_);
  }

  void build(size_t node, size_t first_leaf, size_t leaves) {
    const auto begin = runs_.begin() + first_run_of(first_leaf);
    const auto end = runs_.begin() + first_run_of(first_leaf + leaves);
    VoxelBox box = *begin;
    for (auto run = begin; run != end; ++run) {
      for (size_t axis = 0; axis < 3; ++axis) {
        box.low[axis] = std::min(box.low[axis], run->low[axis]);
        box.high[axis] = std::max(box.high[axis], run->high[axis]);
      }
    }
    bounds_[node] = box;
    if (leaves == 1) return;
    const auto extent = [&](size_t axis) {
      return (box.high[axis] - box.low[axis]) * spacing_[axis];
    };
    size_t widest = 0;
    for (size_t axis = 1; axis < 3; ++axis) widest = extent(axis) > extent(widest) ? axis : widest;
    std::nth_element(
        begin, runs_.begin() + first_run_of(first_leaf + leaves / 2), end,
        [widest](const VoxelBox& a, const VoxelBox& b) { return a.low[widest] < b.low[widest]; });
    build(2 * node, first_leaf, leaves / 2);
    build(2 * node + 1, first_leaf + leaves / 2, leaves / 2);
  }

  // In SciPy's order of operations.
  [[nodiscard]] double squared_distance_to(const VoxelBox& box) const {
    const auto along = [&](size_t axis) {
      const int32_t at = point_[axis];
      const double gap =
          (std::min(std::max(at, box.low[axis]), box.high[axis]) - at) * spacing_[axis];
      return gap * gap;
    };
    return along(0) + along(1) + along(2);
  }

  void search(size_t node) {
    if (node >= leaves_) {
      double nearest = best_;
      const size_t end = first_run_of(node - leaves_ + 1);
      for (size_t i = first_run_of(node - leaves_); i < end; ++i)
        nearest = std::min(nearest, squared_distance_to(runs_[i]));
      best_leaf_ = nearest < best_ ? node : best_leaf_;
      best_ = nearest;
      return;
    }
    const double left = squared_distance_to(bounds_[2 * node]);
    const double right = squared_distance_to(bounds_[2 * node + 1]);
    const size_t nearer = 2 * node + (right < left ? 1 : 0);
    if (std::min(left, right) < best_) search(nearer);
    if (std::max(left, right) < best_) search(nearer ^ 1);
  }

  std::array<double, 3> spacing_;
  std::vector<VoxelBox> runs_;
  size_t leaves_ = 1;
  std::vector<VoxelBox> bounds_;  // Node n has the children 2 n and 2 n + 1.
  Voxel point_{};
  double best_ = 0;
  size_t best_leaf_ = 0;
};

}  // namespace

std::vector<double> nearest_distances(std::span<const SurfaceRun> from,
                                      std::span<const SurfaceRun> to,
                                      const std::array<double, 3>& spacing) {
  SurfaceTree tree(to, spacing);
  std::vector<double> distances;
  auto same = to.begin();  // Both are in row-major order, so shared elements need no search.
  for (const SurfaceRun& run : from) {
    for (int32_t x = run.first; x <= run.last; ++x) {
      while (same != to.end() && std::tie(same->z, same->y, same->last) < std::tie(run.z, run.y, x))
        ++same;
      const bool is_shared =
          same != to.end() && same->z == run.z && same->y == run.y && same->first <= x;
      distances.push_back(is_shared ? 0 : std::sqrt(tree.squared_distance({run.z, run.y, x})));
      if (distances.size() % 4096 == 0) check_interrupt();
    }
  }
  return distances;
}

}  // namespace boresight::detail

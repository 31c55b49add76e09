#include "boresight/segmentation/surface_distances.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/sum.h"
#include "boresight/segmentation/nearest.h"
#include "boresight/segmentation/surface_areas.h"

namespace boresight::detail {
namespace {

constexpr double kHd95Share = 0.95;

// As numpy.percentile. It reorders `values`.
double interpolated_percentile(std::span<double> values) {
  const double rank = kHd95Share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), rank - std::floor(rank));
}

SurfaceDistances by_voxel_count(std::vector<double> pooled, const std::vector<double>& to_predicted,
                                const SurfaceRules& rules) {
  const size_t predicted_count = pooled.size();
  pooled.insert(pooled.end(), to_predicted.begin(), to_predicted.end());
  const std::span<double> all(pooled);
  const std::span<double> to_truth = all.first(predicted_count);
  const bool is_monai = rules.convention == SurfaceConvention::kMonai;
  // MONAI compares in single precision, where 3 x 0.1 is within 0.3.
  const auto within = std::count_if(all.begin(), all.end(), [&](double distance) {
    return is_monai ? static_cast<float>(distance) <= static_cast<float>(rules.tolerance)
                    : distance <= rules.tolerance;
  });
  SurfaceDistances result{.hd = *std::max_element(all.begin(), all.end()),
                          .asd = pairwise_sum(to_truth) / static_cast<double>(to_truth.size()),
                          .assd = pairwise_sum(all) / static_cast<double>(all.size()),
                          .nsd = static_cast<double>(within) / static_cast<double>(all.size())};
  result.hd95 = is_monai ? std::max(interpolated_percentile(to_truth),
                                    interpolated_percentile(all.subspan(predicted_count)))
                         : interpolated_percentile(all);
  return result;
}

// One direction's distances, each weighted by its element's area.
struct WeightedDistances {
  WeightedDistances(std::span<const SurfaceRun> surface, const std::vector<double>& distances,
                    const std::vector<double>& areas, double tolerance) {
    // Most elements of a good prediction are at 0, and need no sorting.
    std::vector<std::pair<double, double>> apart;
    std::vector<size_t> touching(areas.size());
    auto distance = distances.begin();
    for (const SurfaceRun& run : surface) {
      for (int32_t x = run.first; x <= run.last; ++x, ++distance) {
        if (*distance == 0) {
          ++touching[run.code];
        } else {
          apart.emplace_back(*distance, areas[run.code]);
        }
      }
    }
    std::sort(apart.begin(), apart.end());
    std::vector<std::pair<double, size_t>> kinds;
    for (size_t code = 0; code < areas.size(); ++code) {
      if (touching[code] > 0) kinds.emplace_back(areas[code], touching[code]);
    }
    std::sort(kinds.begin(), kinds.end());

    // In the reference's order, for a share may be 0.95 but for rounding.
    std::vector<double> weights;
    weights.reserve(distances.size());
    for (const auto& [weight, count] : kinds) weights.insert(weights.end(), count, weight);
    const size_t zeros = weights.size();
    size_t near = zeros;
    std::vector<double> moments;
    moments.reserve(apart.size());
    for (const auto& [length, weight] : apart) {
      weights.push_back(weight);
      moments.push_back(length * weight);
      near += length <= tolerance ? 1 : 0;
    }
    area = pairwise_sum(weights);
    area_within = pairwise_sum(std::span(weights).first(near));
    moment = pairwise_sum(moments);
    largest = apart.empty() ? 0 : apart.back().first;
    size_t rank = 0;
    for (double sum = weights[0]; sum / area < kHd95Share && rank + 1 < weights.size();)
      sum += weights[++rank];
    percentile = rank < zeros ? 0 : apart[rank - zeros].first;
  }

  double area;
  double area_within;
  double moment;  // The sum of distance times area.
  double largest;
  double percentile;
};

}  // namespace

SurfaceDistances surface_distances(const LabelEdges& truth, const LabelEdges& predicted,
                                   std::span<const size_t> shape, std::span<const double> spacing,
                                   const SurfaceRules& rules) {
  const bool by_area = rules.convention == SurfaceConvention::kDeepMind;
  const SurfaceKind kind = by_area ? SurfaceKind::kBlocks : SurfaceKind::kVoxels;
  const std::vector<SurfaceRun> true_surface = surface_of(truth, shape, kind);
  const std::vector<SurfaceRun> predicted_surface = surface_of(predicted, shape, kind);
  std::array<double, 3> steps = {1, 1, 1};
  std::copy_backward(spacing.begin(), spacing.end(), steps.end());
  std::vector<double> to_truth = nearest_distances(predicted_surface, true_surface, steps);
  const std::vector<double> to_predicted =
      nearest_distances(true_surface, predicted_surface, steps);
  if (!by_area) return by_voxel_count(std::move(to_truth), to_predicted, rules);

  const std::vector<double> areas = block_areas(spacing);
  const WeightedDistances a(predicted_surface, to_truth, areas, rules.tolerance);
  const WeightedDistances b(true_surface, to_predicted, areas, rules.tolerance);
  return {.hd = std::max(a.largest, b.largest),
          .hd95 = std::max(a.percentile, b.percentile),
          .asd = a.moment / a.area,
          .assd = (a.moment + b.moment) / (a.area + b.area),
          .nsd = (a.area_within + b.area_within) / (a.area + b.area)};
}

}  // namespace boresight::detail

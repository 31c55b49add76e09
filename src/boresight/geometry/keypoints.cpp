#include "boresight/geometry/keypoints.h"

#include <cmath>

#include "boresight/core/sum.h"

namespace boresight::detail {
namespace {

using Xy [[gnu::vector_size(16)]] = double;

// Beyond it, a point's term is below `floor`.
double radius_for(double scale, double floor) {
  return scale > 0 && floor > 0 ? 1.01 * std::sqrt((1e-6 - std::log(std::min(floor, 1.0))) / scale)
                                : HUGE_VAL;
}

}  // namespace

std::vector<double> coco_keypoint_sigmas() {
  std::vector sigmas = {.26, .25, .25,  .35,  .35, .79, .79, .72, .72,
                        .62, .62, 1.07, 1.07, .87, .87, .89, .89};
  for (double& sigma : sigmas) sigma /= 10;  // As in the reference: 0.026 is another double.
  return sigmas;
}

bool any_visible(std::span<const double> pose) {
  for (size_t i = 2; i < pose.size(); i += 3) {
    if (pose[i] > 0) return true;
  }
  return false;
}

Corners keypoint_extent(std::span<const double> pose) {
  if (pose.empty()) return {};
  Xy low{pose[0], pose[1]};
  Xy high = low;
  for (size_t i = 3; i < pose.size(); i += 3) {
    const Xy point{pose[i], pose[i + 1]};
    low = point < low ? point : low;
    high = high < point ? point : high;
  }
  return {low[0], low[1], high[0], high[1]};
}

KeypointSimilarity::KeypointSimilarity(std::span<const double> sigmas) {
  for (const double sigma : sigmas) variances_.push_back((sigma * 2) * (sigma * 2));
}

void KeypointSimilarity::set_object(std::span<const double> pose, const Box& box, double area) {
  area_ = area + 0x1p-52;
  targets_.clear();
  is_regular_ = area_ > 0 && box.w >= 0 && box.h >= 0;
  const auto add = [&](size_t point, const Corners& region) {
    targets_.push_back({3 * point, region, variances_[point], 0.5 / (variances_[point] * area_)});
  };
  for (size_t i = 0; i < pose.size(); i += 3) {
    if (pose[i + 2] > 0) add(i / 3, {pose[i], pose[i + 1], pose[i], pose[i + 1]});
  }
  if (targets_.empty()) {
    const Corners around{box.x - box.w, box.y - box.h, box.x + box.w * 2, box.y + box.h * 2};
    for (size_t point = 0; point < variances_.size(); ++point) add(point, around);
  }
  terms_.resize(targets_.size());
}

std::vector<std::pair<int, Corners>> KeypointSimilarity::reaches(double floor) const {
  std::vector<std::pair<int, Corners>> regions;
  for (const auto& [offset, at, variance, scale] : targets_) {
    const double r = is_regular_ ? radius_for(scale, floor) : HUGE_VAL;
    regions.emplace_back(offset / 3, Corners{at.x1 - r, at.y1 - r, at.x2 + r, at.y2 + r});
  }
  return regions;
}

Corners KeypointSimilarity::reach(double floor) const {
  Corners all{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  double least = HUGE_VAL;
  for (const auto& [offset, at, variance, scale] : targets_) {
    all = {std::min(all.x1, at.x1), std::min(all.y1, at.y1), std::max(all.x2, at.x2),
           std::max(all.y2, at.y2)};
    least = std::min(least, scale);
  }
  const double r = is_regular_ ? radius_for(least, floor) : HUGE_VAL;
  return {all.x1 - r, all.y1 - r, all.x2 + r, all.y2 + r};
}

double KeypointSimilarity::to(std::span<const double> pose, double floor) {
  // Most poses are far off. Up to kFar, exp(-e) lies below its chord, which takes no division.
  constexpr double kFar = 3;
  constexpr double kChordSlope = 0.3167;  // Just under (1 - exp(-kFar)) / kFar.
  Xy lost{};
  for (const Target& target : targets_) {
    const Xy point{pose[target.offset], pose[target.offset + 1]};
    const Xy low{target.region.x1, target.region.y1};
    const Xy high{target.region.x2, target.region.y2};
    Xy step = point < low ? low : point;
    step = point - (step > high ? high : step);
    step *= step;
    const Xy e = (step + Xy{step[1], step[0]}) * target.scale;
    lost += e < kFar ? e : Xy{kFar, kFar};
  }
  const auto count = static_cast<double>(targets_.size());
  if (is_regular_ && count - kChordSlope * lost[0] < floor * count * (1 - 1e-9)) return 0;

  const auto beyond = [](double value, double low, double high) {
    const auto positive = [](double d) { return (d + std::abs(d)) / 2; };  // Exact, and no branch.
    return positive(low - value) + positive(value - high);
  };
  double bound = 0;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const Target& target = targets_[i];
    const double dx = beyond(pose[target.offset], target.region.x1, target.region.x2);
    const double dy = beyond(pose[target.offset + 1], target.region.y1, target.region.y2);
    terms_[i] = dx * dx + dy * dy;
    const double e = terms_[i] * target.scale;
    bound += 1 / (1 + e + 0.5 * e * e);  // At least exp(-e), for e >= 0.
  }
  if (area_ > 0 && bound * (1 + 1e-9) < floor * count) return 0;
  for (size_t i = 0; i < targets_.size(); ++i) {
    terms_[i] = std::exp(-(terms_[i] / targets_[i].variance / area_ / 2));
  }
  return pairwise_sum(terms_) / count;
}

}  // namespace boresight::detail

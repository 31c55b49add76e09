#include "boresight/check/hit_rate.h"

#include <algorithm>
#include <cmath>

namespace boresight::detail {

HitRate::HitRate(std::span<const DiagnosedImage> images) {
  std::vector<Claim> claims;
  for (const DiagnosedImage& image : images) {
    for (const DiagnosedImage::Detection& detection : image.detections) {
      if (detection.claim.hits + detection.claim.false_alarms > 0)
        claims.push_back(detection.claim);
    }
  }
  if (claims.empty()) return;
  sort_by_falling_score(claims);
  low_ = std::min(claims.back().score, 0.0);
  high_ = std::max(claims.front().score, 1.0);
  double hits = 0;
  for (size_t end = claims.size(); end > 0;) {
    Block block{};
    for (const double score = claims[end - 1].score; end > 0 && claims[end - 1].score == score;
         --end)
      block = {block.scores + as_fraction(score), block.hits + claims[end - 1].hits,
               block.count + 1};
    hits += block.hits;
    while (!blocks_.empty() &&
           blocks_.back().hits * block.count >= block.hits * blocks_.back().count) {
      const Block last = blocks_.back();
      block = {block.scores + last.scores, block.hits + last.hits, block.count + last.count};
      blocks_.pop_back();
    }
    blocks_.push_back(block);
  }
  trust_ = 0.9 * hits / (hits + 30);
}

double HitRate::as_fraction(double score) const {
  return std::clamp((score / 2 - low_ / 2) / (high_ / 2 - low_ / 2), 0.0, 1.0);
}

double HitRate::operator()(double score) const {
  const double own = as_fraction(score);
  const auto centre = [](const Block& block) { return block.scores / block.count; };
  const auto rate = [](const Block& block) { return block.hits / block.count; };
  double seen = own;
  if (!blocks_.empty()) {
    const auto above = std::ranges::upper_bound(blocks_, own, {}, centre);
    if (above == blocks_.begin() || above == blocks_.end()) {
      seen = rate(above == blocks_.end() ? blocks_.back() : *above);
    } else {
      const Block& below = *(above - 1);
      seen = std::lerp(rate(below), rate(*above),
                       (own - centre(below)) / (centre(*above) - centre(below)));
    }
  }
  return 0.002 + 0.99 * std::lerp(own, seen, trust_);
}

}  // namespace boresight::detail

#include "boresight/infer/boxes.h"

#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/infer/box_index.h"
#include "boresight/infer/overlap.h"

namespace boresight {
namespace detail {

std::vector<uint32_t> best_first(std::span<const Detection> boxes) {
  std::vector<std::pair<float, uint32_t>> keys;
  keys.reserve(boxes.size());
  for (const Detection& box : boxes) {
    const auto finite = [](float value) { return std::isfinite(value); };
    if (!finite(box.score) || !std::ranges::all_of(box.xyxy, finite))
      fail("box {} has a corner or a score that is not finite", keys.size() + 1);
    keys.emplace_back(-box.score, static_cast<uint32_t>(keys.size()));
  }
  std::sort(keys.begin(), keys.end());
  std::vector<uint32_t> order;
  order.reserve(keys.size());
  for (const auto& key : keys) order.push_back(key.second);
  return order;
}

std::vector<Detection> sorted_best_first(std::span<const Detection> boxes) {
  std::vector<Detection> sorted;
  sorted.reserve(boxes.size());
  for (const uint32_t i : best_first(boxes)) sorted.push_back(boxes[i]);
  return sorted;
}

void require_iou(double iou, bool zero_is_fine) {
  if (!(iou <= 1 && (iou > 0 || (zero_is_fine && iou == 0))))
    fail("iou is {}; it must be {} 1", iou, zero_is_fine ? "from 0 to" : "above 0 and at most");
}

namespace {

Detection weighted_mean(std::span<const Detection> boxes, std::span<const uint32_t> group) {
  Detection mean = boxes[group[0]];
  double total = 0;
  std::array<double, 4> sums{};
  for (const uint32_t i : group) {
    total += boxes[i].score;
    for (size_t k = 0; k < 4; ++k) sums[k] += double{boxes[i].xyxy[k]} * boxes[i].score;
  }
  for (size_t k = 0; k < 4 && total > 0; ++k) mean.xyxy[k] = static_cast<float>(sums[k] / total);
  return mean;
}

}  // namespace
}  // namespace detail

std::vector<Detection> nms(std::span<const Detection> boxes, const NmsOptions& options) {
  detail::require_iou(options.iou, true);
  const std::vector<Detection> sorted = detail::sorted_best_first(boxes);
  const detail::BoxIndex index(sorted, options.per_class);
  std::vector<uint8_t> gone(sorted.size());
  std::vector<Detection> kept;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (gone[i] != 0) continue;
    kept.push_back(sorted[i]);
    if (kept.size() == options.max_detections) break;
    if (kept.size() % 1024 == 0) detail::check_interrupt();
    index.search(sorted[i], 0, [&](uint32_t other) {
      if (other > i && gone[other] == 0)
        gone[other] = detail::corner_iou(sorted[i].xyxy, sorted[other].xyxy) > options.iou ? 1 : 0;
    });
  }
  return kept;
}

std::vector<Detection> vote_boxes(std::span<const Detection> boxes, const VoteOptions& options) {
  using detail::kLeastFaceScore;
  using detail::kMostFaces;
  detail::require_iou(options.iou, false);
  const std::vector<Detection> sorted = detail::sorted_best_first(boxes);
  const detail::BoxIndex index(sorted, options.per_class);
  const double extra = options.wider_face ? 1 : 0;
  std::vector<uint8_t> voted(sorted.size());
  std::vector<uint32_t> group;
  std::vector<Detection> result;
  size_t left = sorted.size();
  for (uint32_t i = 0; i < sorted.size(); ++i) {
    if (i % 1024 == 0) detail::check_interrupt();
    if (voted[i] != 0) continue;
    if (options.wider_face && (result.size() == kMostFaces || sorted[i].score < kLeastFaceScore))
      break;
    group = {i};
    index.search(sorted[i], static_cast<float>(extra), [&](uint32_t other) {
      if (other > i && voted[other] == 0 &&
          detail::corner_iou(sorted[i].xyxy, sorted[other].xyxy, extra) >= options.iou)
        group.push_back(other);
    });
    std::sort(group.begin(), group.end());
    for (const uint32_t member : group) voted[member] = 1;
    left -= group.size();
    if (!options.wider_face || group.size() > 1 || left == 0)
      result.push_back(detail::weighted_mean(sorted, group));
  }
  return result;
}

}  // namespace boresight

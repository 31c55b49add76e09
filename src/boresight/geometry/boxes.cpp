#include "boresight/geometry/boxes.h"

#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/geometry/box_index.h"
#include "boresight/geometry/overlap.h"
#include "boresight/geometry/survivors.h"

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

Survivors all_best_first(std::span<const Detection> boxes) {
  Survivors all{.sources = best_first(boxes)};
  all.boxes.reserve(boxes.size());
  for (const uint32_t i : all.sources) all.boxes.push_back(boxes[i]);
  return all;
}

Survivors Survivors::sorted() const {
  Survivors all = all_best_first(boxes);
  for (uint32_t& source : all.sources) source = sources[source];
  return all;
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

Survivors nms_survivors(std::span<const Detection> boxes, const NmsOptions& options,
                        const ShapeOverlap& overlap, bool fast) {
  require_iou(options.iou, true);
  const Survivors all = all_best_first(boxes);
  const std::vector<Detection>& sorted = all.boxes;
  const BoxIndex index(sorted, options.per_class);
  std::vector<uint8_t> gone(sorted.size());
  Survivors kept;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i % 1024 == 0) check_interrupt();
    if (gone[i] == 0) {
      kept.add(sorted[i], all.sources[i]);
      if (kept.boxes.size() == options.max_detections) break;
    } else if (!fast) {
      continue;
    }
    index.search(sorted[i], 0, [&](uint32_t other) {
      if (other <= i || gone[other] != 0) return;
      const double iou = overlap ? overlap(all.sources[i], all.sources[other])
                                 : corner_iou(sorted[i].xyxy, sorted[other].xyxy);
      gone[other] = iou > options.iou ? 1 : 0;
    });
  }
  return kept;
}

Survivors vote_survivors(std::span<const Detection> boxes, const VoteOptions& options,
                         const ShapeOverlap& overlap) {
  require_iou(options.iou, false);
  const Survivors all = all_best_first(boxes);
  const std::vector<Detection>& sorted = all.boxes;
  const BoxIndex index(sorted, options.per_class);
  const double extra = options.wider_face ? 1 : 0;
  std::vector<uint8_t> voted(sorted.size());
  std::vector<uint32_t> group;
  Survivors result;
  size_t left = sorted.size();
  for (uint32_t i = 0; i < sorted.size(); ++i) {
    if (i % 1024 == 0) check_interrupt();
    if (voted[i] != 0) continue;
    if (options.wider_face &&
        (result.boxes.size() == kMostFaces || sorted[i].score < kLeastFaceScore))
      break;
    group = {i};
    index.search(sorted[i], static_cast<float>(extra), [&](uint32_t other) {
      if (other <= i || voted[other] != 0) return;
      const double iou = overlap ? overlap(all.sources[i], all.sources[other])
                                 : corner_iou(sorted[i].xyxy, sorted[other].xyxy, extra);
      if (iou >= options.iou) group.push_back(other);
    });
    std::sort(group.begin(), group.end());
    for (const uint32_t member : group) voted[member] = 1;
    left -= group.size();
    if (!options.wider_face || group.size() > 1 || left == 0)
      result.add(weighted_mean(sorted, group), all.sources[i]);
  }
  return result;
}

}  // namespace detail

std::vector<Detection> nms(std::span<const Detection> boxes, const NmsOptions& options) {
  return detail::nms_survivors(boxes, options).boxes;
}

std::vector<Detection> vote_boxes(std::span<const Detection> boxes, const VoteOptions& options) {
  return detail::vote_survivors(boxes, options).boxes;
}

}  // namespace boresight

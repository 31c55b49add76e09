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

namespace {

void require_iou(double iou, bool zero_is_fine) {
  if (!(iou <= 1 && (iou > 0 || (zero_is_fine && iou == 0))))
    fail("iou is {}; it must be {} 1", iou, zero_is_fine ? "from 0 to" : "above 0 and at most");
}

class TileMerger {
 public:
  TileMerger(std::span<const Tile> tiles, const MergeOptions& options) : options_(options) {
    std::vector<Detection> all;
    std::vector<uint32_t> tile_of;
    for (const Tile& tile : tiles) {
      const auto left = static_cast<float>(tile.rect.left);
      const auto top = static_cast<float>(tile.rect.top);
      all.insert(all.end(), tile.detections.begin(), tile.detections.end());
      tile_of.resize(all.size(), static_cast<uint32_t>(rects_.size()));
      rects_.push_back({left, top, left + static_cast<float>(tile.rect.width),
                        top + static_cast<float>(tile.rect.height)});
      image_ = rects_.size() == 1 ? rects_[0] : joined_box(image_, rects_.back());
    }
    for (const uint32_t i : best_first(all)) {
      boxes_.push_back(all[i]);
      tile_.push_back(tile_of[i]);
    }
    taken_.resize(all.size());
  }

  std::vector<Detection> run() {
    const BoxIndex index(boxes_, options_.per_class);
    std::vector<Detection> merged;
    for (uint32_t best = 0; best < boxes_.size(); ++best) {
      if (best % 1024 == 0) check_interrupt();
      if (taken_[best] == 0) merged.push_back(gather(index, best));
    }
    return merged;
  }

 private:
  using Corners4 = std::array<float, 4>;

  static Corners4 joined_box(const Corners4& a, const Corners4& b) {
    return {std::min(a[0], b[0]), std::min(a[1], b[1]), std::max(a[2], b[2]), std::max(a[3], b[3])};
  }

  // Whether it reaches an edge of its tile that is not an edge of the image. Models stop a box a
  // little short of the edge.
  [[nodiscard]] bool is_cut(uint32_t i) const {
    const Corners4& box = boxes_[i].xyxy;
    const Corners4& tile = rects_[tile_[i]];
    for (size_t low = 0, high = 2; low < 2; ++low, ++high) {
      const float margin = std::max(2.0F, 0.02F * (tile[high] - tile[low]));
      if (tile[low] > image_[low] && box[low] <= tile[low] + margin) return true;
      if (tile[high] < image_[high] && box[high] >= tile[high] - margin) return true;
    }
    return false;
  }

  [[nodiscard]] bool match(uint32_t a, uint32_t b) const {
    if (tile_[a] == tile_[b]) return false;
    const Corners4 both = clipped_to(rects_[tile_[a]], rects_[tile_[b]]);
    return corner_iou(clipped_to(boxes_[a].xyxy, both), clipped_to(boxes_[b].xyxy, both)) >=
           options_.iou;
  }

  Detection gather(const BoxIndex& index, uint32_t best) {
    // A guess far below the best must not stretch it, or chain it to a neighbour.
    constexpr float kLeastShareOfBest = 0.25F;
    Detection object = boxes_[best];
    bool whole = !is_cut(best);
    taken_[best] = 1;
    members_ = {best};
    for (size_t next = 0; next < members_.size(); ++next) {
      const uint32_t member = members_[next];
      matches_.clear();
      index.search(boxes_[member], 0, [&](uint32_t other) {
        if (taken_[other] == 0 && tile_[other] != tile_[best] && match(member, other))
          matches_.push_back(other);
      });
      std::sort(matches_.begin(), matches_.end());
      for (const uint32_t other : matches_) {
        taken_[other] = 1;
        if (whole || boxes_[other].score < kLeastShareOfBest * object.score) continue;
        whole = !is_cut(other);
        object.xyxy = whole ? boxes_[other].xyxy : joined_box(object.xyxy, boxes_[other].xyxy);
        members_.push_back(other);
      }
    }
    return object;
  }

  const MergeOptions& options_;
  std::vector<Corners4> rects_;
  Corners4 image_{};
  std::vector<Detection> boxes_;  // Best first, as are the next two.
  std::vector<uint32_t> tile_;
  std::vector<uint8_t> taken_;
  std::vector<uint32_t> members_;
  std::vector<uint32_t> matches_;
};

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

std::vector<Detection> merge_tiles(std::span<const Tile> tiles, const MergeOptions& options) {
  detail::require_iou(options.iou, false);
  return detail::TileMerger(tiles, options).run();
}

std::vector<Detection> vote_boxes(std::span<const Detection> boxes, const VoteOptions& options) {
  constexpr size_t kMostFaces = 750;
  constexpr float kLeastFaceScore = 0.01F;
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

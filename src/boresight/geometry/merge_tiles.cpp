#include "boresight/core/interrupt.h"
#include "boresight/geometry/box_index.h"
#include "boresight/geometry/boxes.h"
#include "boresight/geometry/overlap.h"
#include "boresight/geometry/survivors.h"

namespace boresight {
namespace detail {
namespace {

class TileMerger {
 public:
  TileMerger(std::span<const Tile> tiles, const MergeOptions& options, const PartOverlap& overlap,
             bool with_pieces)
      : options_(options), overlap_(overlap), with_pieces_(with_pieces) {
    require_iou(options.iou, false);
    for (const Tile& tile : tiles) {
      const auto left = static_cast<float>(tile.rect.left);
      const auto top = static_cast<float>(tile.rect.top);
      boxes_.insert(boxes_.end(), tile.detections.begin(), tile.detections.end());
      states_.resize(boxes_.size(), {.tile = static_cast<uint32_t>(rects_.size())});
      rects_.push_back({left, top, left + static_cast<float>(tile.rect.width),
                        top + static_cast<float>(tile.rect.height)});
      image_ = rects_.size() == 1 ? rects_[0] : joined_box(image_, rects_.back());
    }
  }

  Survivors run() {
    const std::vector<uint32_t> order = best_first(boxes_);
    const BoxIndex index(boxes_, options_.per_class);
    // Searching place by place keeps the index in the cache. In order of score it would not.
    index.for_each([&](uint32_t i) {
      if (i % 1024 == 0) check_interrupt();
      State& state = states_[i];
      index.search(boxes_[i], 0, [&](uint32_t other) {
        if (state.count > kKeptMatches || !match(i, other)) return;
        if (state.count < kKeptMatches) state.matches[state.count] = other;
        ++state.count;
      });
    });
    Survivors merged;
    for (const uint32_t best : order) {
      if (best % 1024 == 0) check_interrupt();
      if (states_[best].taken) continue;
      merged.add(gather(index, best), best);
      if (with_pieces_ && members_.size() > 1)
        merged.pieces[best] = is_cut(members_.back()) ? members_ : std::vector{members_.back()};
    }
    return merged;
  }

 private:
  using Corners4 = std::array<float, 4>;
  static constexpr uint8_t kKeptMatches = 6;

  struct State {
    uint32_t tile = 0;
    bool taken = false;
    uint8_t count = 0;  // Over kKeptMatches if they did not fit.
    std::array<uint32_t, kKeptMatches> matches{};
  };

  static Corners4 joined_box(const Corners4& a, const Corners4& b) {
    return {std::min(a[0], b[0]), std::min(a[1], b[1]), std::max(a[2], b[2]), std::max(a[3], b[3])};
  }

  // Whether it reaches an edge of its tile that is not an edge of the image. Models stop a box a
  // little short of the edge.
  [[nodiscard]] bool is_cut(uint32_t i) const {
    const Corners4& box = boxes_[i].xyxy;
    const Corners4& tile = rects_[states_[i].tile];
    for (size_t low = 0, high = 2; low < 2; ++low, ++high) {
      const float margin = std::max(2.0F, 0.02F * (tile[high] - tile[low]));
      if (tile[low] > image_[low] && box[low] <= tile[low] + margin) return true;
      if (tile[high] < image_[high] && box[high] >= tile[high] - margin) return true;
    }
    return false;
  }

  [[nodiscard]] bool match(uint32_t a, uint32_t b) const {
    if (states_[a].tile == states_[b].tile) return false;
    const Corners4 both = clipped_to(rects_[states_[a].tile], rects_[states_[b].tile]);
    if (overlap_) return overlap_(a, b, both) >= options_.iou;
    return corner_iou(clipped_to(boxes_[a].xyxy, both), clipped_to(boxes_[b].xyxy, both)) >=
           options_.iou;
  }

  // Fills matches_, best first.
  void find_free_matches(const BoxIndex& index, uint32_t member, uint32_t except_tile) {
    const State& state = states_[member];
    const auto is_free = [&](uint32_t i) {
      return !states_[i].taken && states_[i].tile != except_tile;
    };
    matches_.clear();
    if (state.count <= kKeptMatches) {
      std::copy_if(state.matches.begin(), state.matches.begin() + state.count,
                   std::back_inserter(matches_), is_free);
    } else {
      index.search(boxes_[member], 0, [&](uint32_t other) {
        if (is_free(other) && match(member, other)) matches_.push_back(other);
      });
    }
    std::sort(matches_.begin(), matches_.end(), [&](uint32_t a, uint32_t b) {
      return std::pair(-boxes_[a].score, a) < std::pair(-boxes_[b].score, b);
    });
  }

  Detection gather(const BoxIndex& index, uint32_t best) {
    // A guess far below the best must not stretch it, or chain it to a neighbour.
    constexpr float kLeastShareOfBest = 0.25F;
    Detection object = boxes_[best];
    bool whole = !is_cut(best);
    states_[best].taken = true;
    members_ = {best};
    for (size_t next = 0; next < members_.size(); ++next) {
      find_free_matches(index, members_[next], states_[best].tile);
      for (const uint32_t other : matches_) {
        states_[other].taken = true;
        if (whole || boxes_[other].score < kLeastShareOfBest * object.score) continue;
        whole = !is_cut(other);
        object.xyxy = whole ? boxes_[other].xyxy : joined_box(object.xyxy, boxes_[other].xyxy);
        members_.push_back(other);
      }
    }
    return object;
  }

  const MergeOptions& options_;
  const PartOverlap& overlap_;
  bool with_pieces_;
  std::vector<Corners4> rects_;
  Corners4 image_{};
  std::vector<Detection> boxes_;
  std::vector<State> states_;
  std::vector<uint32_t> members_;
  std::vector<uint32_t> matches_;
};

}  // namespace

Survivors tile_survivors(std::span<const Tile> tiles, const MergeOptions& options,
                         const PartOverlap& overlap) {
  return TileMerger(tiles, options, overlap, true).run();
}

}  // namespace detail

std::vector<Detection> merge_tiles(std::span<const Tile> tiles, const MergeOptions& options) {
  return detail::TileMerger(tiles, options, {}, false).run().boxes;
}

}  // namespace boresight

// NMS, voting and merging for callers whose detections have more than a box. These also tell which
// of the given boxes each result came from, so that its mask or keypoints can follow it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "boresight/geometry/boxes.h"
#include "boresight/geometry/sniper.h"

namespace boresight::detail {

struct Survivors {
  std::vector<Detection> boxes;
  /// For each, the index of the best box that went into it. The boxes of tiles or chips are
  /// numbered through, one tile after another.
  std::vector<uint32_t> sources;
  /// From tiles only: for a source that a tile's edge cut, the boxes that make up its object. That
  /// is one uncut box, or else all the pieces.
  std::map<uint32_t, std::vector<uint32_t>> pieces;

  void add(const Detection& box, uint32_t source) {
    boxes.push_back(box);
    sources.push_back(source);
  }
  /// Drops all but the first `count`.
  void truncate(size_t count) {
    if (count >= boxes.size()) return;
    boxes.resize(count);
    sources.resize(count);
  }
  /// By falling score, ties in their order. Throws InvalidInput for NaN or infinity.
  [[nodiscard]] Survivors sorted() const;
};

/// Every box, by falling score.
[[nodiscard]] Survivors all_best_first(std::span<const Detection> boxes);

/// The overlap of two shapes, given by index, that lie within their boxes.
using ShapeOverlap = std::function<double(uint32_t, uint32_t)>;
/// Likewise, of their parts inside the corners `part`.
using PartOverlap = std::function<double(uint32_t, uint32_t, const std::array<float, 4>& part)>;

/// Without `overlap`, that of the boxes counts. With `fast`, a suppressed box still suppresses
/// others: Fast NMS (Bolya et al., 2019).
[[nodiscard]] Survivors nms_survivors(std::span<const Detection> boxes, const NmsOptions& options,
                                      const ShapeOverlap& overlap = {}, bool fast = false);
[[nodiscard]] Survivors vote_survivors(std::span<const Detection> boxes, const VoteOptions& options,
                                       const ShapeOverlap& overlap = {});
[[nodiscard]] Survivors tile_survivors(std::span<const Tile> tiles, const MergeOptions& options,
                                       const PartOverlap& overlap = {});
[[nodiscard]] Survivors chip_survivors(ImageSize image,
                                       std::span<const std::vector<Detection>> found,
                                       const SniperOptions& options,
                                       const ShapeOverlap& overlap = {});

}  // namespace boresight::detail

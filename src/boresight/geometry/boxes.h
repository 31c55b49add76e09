// Thinning out overlapping boxes. Each function returns its boxes best first, with ties in the
// order given, and throws InvalidInput for a number that is not finite.
#pragma once

#include <span>
#include <vector>

#include "boresight/core/image_size.h"
#include "boresight/geometry/detection.h"

namespace boresight {

struct NmsOptions {
  double iou = 0.5;  ///< A box goes if it overlaps a better one that stays by more than this.
  bool per_class = true;
  size_t max_detections = 0;  ///< 0 is no limit.
};

[[nodiscard]] std::vector<Detection> nms(std::span<const Detection> boxes,
                                         const NmsOptions& options = {});

struct Tile {
  PixelRect rect;
  std::vector<Detection> detections;  ///< In the whole image's pixels, after NMS.
};

struct MergeOptions {
  double iou = 0.5;
  bool per_class = true;
};

/// One box for each object that overlapping tiles saw, whole or in pieces.
///
/// Two tiles' boxes match if their parts inside both tiles overlap by `iou` or more, so the pieces
/// of an object match however little they share. The best box takes its matches, and then the
/// matches of those that add to a box cut by a tile's edge. The result has the best score, and the
/// best uncut box or else the pieces' union. Boxes of one tile never match each other.
[[nodiscard]] std::vector<Detection> merge_tiles(std::span<const Tile> tiles,
                                                 const MergeOptions& options = {});

struct VoteOptions {
  double iou = 0.3;
  bool per_class = true;
  /// The rules of WIDER FACE's usual multi-scale test: sides count one pixel more; a box that
  /// overlaps no other is dropped, except for the last one processed; and at most 750 stay, each
  /// scoring 0.01 or more.
  bool wider_face = false;
};

/// Replaces the best box, and all that overlap it by `iou` or more, by their mean weighted by
/// score, with the best score; and so on with the rest.
[[nodiscard]] std::vector<Detection> vote_boxes(std::span<const Detection> boxes,
                                                const VoteOptions& options = {});

}  // namespace boresight

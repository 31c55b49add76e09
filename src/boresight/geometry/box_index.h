// Finds the boxes that touch a box, without looking at the others.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "boresight/geometry/detection.h"

namespace boresight::detail {

/// A tree of bounding boxes, split at medians. Its cost depends on no box's size or position.
class BoxIndex {
 public:
  /// With `by_label`, a search finds only boxes of the label that it is for.
  BoxIndex(std::span<const Detection> boxes, bool by_label);

  /// Calls `visit(i)`, in no particular order, for each box within `margin` of `box`.
  void search(const Detection& box, float margin, const auto& visit) const {
    const int label = by_label_ ? box.label : 0;
    const Extent wanted{
        {box.xyxy[0] - margin, box.xyxy[1] - margin, box.xyxy[2] + margin, box.xyxy[3] + margin},
        label,
        label};
    for (size_t at = 0; at < nodes_.size();) {
      const Node& node = nodes_[at];
      const bool touched = node.extent.touches(wanted);
      for (uint32_t i = node.first; touched && i < node.end; ++i) {
        if (entries_[i].extent.touches(wanted)) visit(entries_[i].index);
      }
      at = touched ? at + 1 : node.after;
    }
  }

  /// Calls `visit(i)` for every box, neighbours one after another.
  void for_each(const auto& visit) const {
    for (const Entry& entry : entries_) visit(entry.index);
  }

 private:
  struct Extent {
    std::array<float, 4> xyxy;
    int low_label, high_label;

    [[nodiscard]] bool touches(const Extent& other) const {
      // One branch for all six: their outcomes cannot be predicted.
      return (int{xyxy[0] <= other.xyxy[2]} & int{other.xyxy[0] <= xyxy[2]} &
              int{xyxy[1] <= other.xyxy[3]} & int{other.xyxy[1] <= xyxy[3]} &
              int{low_label <= other.high_label} & int{other.low_label <= high_label}) != 0;
    }
  };
  struct Entry {
    Extent extent;
    uint32_t index;
  };
  // In depth-first order. Only leaves have entries.
  struct Node {
    Extent extent;
    uint32_t first, end;
    uint32_t after;  // The next node outside this one's subtree.
  };

  void build(uint32_t first, uint32_t end);

  bool by_label_;
  std::vector<Entry> entries_;
  std::vector<Node> nodes_;
};

}  // namespace boresight::detail

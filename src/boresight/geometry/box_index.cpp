#include "boresight/geometry/box_index.h"

#include <algorithm>

namespace boresight::detail {

BoxIndex::BoxIndex(std::span<const Detection> boxes, bool by_label) : by_label_(by_label) {
  entries_.reserve(boxes.size());
  for (const Detection& box : boxes) {
    const int label = by_label ? box.label : 0;
    entries_.push_back({{box.xyxy, label, label}, static_cast<uint32_t>(entries_.size())});
  }
  if (!boxes.empty()) build(0, static_cast<uint32_t>(boxes.size()));
}

void BoxIndex::build(uint32_t first, uint32_t end) {
  constexpr uint32_t kLeafSize = 16;
  const std::span<Entry> part(&entries_[first], end - first);
  Extent all = part[0].extent;
  std::array<float, 2> last_start = {all.xyxy[0], all.xyxy[1]};
  for (const Entry& entry : part) {
    for (size_t axis = 0; axis < 2; ++axis) {
      all.xyxy[axis] = std::min(all.xyxy[axis], entry.extent.xyxy[axis]);
      all.xyxy[axis + 2] = std::max(all.xyxy[axis + 2], entry.extent.xyxy[axis + 2]);
      last_start[axis] = std::max(last_start[axis], entry.extent.xyxy[axis]);
    }
    all.low_label = std::min(all.low_label, entry.extent.low_label);
    all.high_label = std::max(all.high_label, entry.extent.high_label);
  }
  const size_t at = nodes_.size();
  nodes_.push_back({all, first, part.size() <= kLeafSize ? end : first, 0});
  if (part.size() > kLeafSize) {
    auto middle = part.begin() + std::ssize(part) / 2;
    if (all.low_label < all.high_label) {
      const int64_t pivot = all.low_label + (int64_t{all.high_label} - all.low_label) / 2;
      middle = std::partition(part.begin(), part.end(),
                              [&](const Entry& e) { return e.extent.low_label <= pivot; });
    } else {
      const size_t axis = last_start[0] - all.xyxy[0] >= last_start[1] - all.xyxy[1] ? 0 : 1;
      std::nth_element(part.begin(), middle, part.end(), [&](const Entry& a, const Entry& b) {
        return a.extent.xyxy[axis] < b.extent.xyxy[axis];
      });
    }
    const auto split = static_cast<uint32_t>(first + (middle - part.begin()));
    build(first, split);
    build(split, end);
  }
  nodes_[at].after = static_cast<uint32_t>(nodes_.size());
}

}  // namespace boresight::detail

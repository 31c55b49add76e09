// Counting the pixels of each pair of a true and a predicted label.
#pragma once

#include <vector>

#include "boresight/image/label_map.h"

namespace boresight::detail {

/// One cell of a confusion matrix. Saved state holds these bytes as they are.
struct Overlap {
  int32_t truth;
  int32_t predicted;
  uint64_t pixels;

  bool operator==(const Overlap&) const = default;
};

/// The pairs that occur, by true label and then by predicted. The maps must have one shape.
[[nodiscard]] std::vector<Overlap> count_overlaps(const LabelMap& truth, const LabelMap& predicted);

/// A digest of how many pixels each true label has, which tells one ground truth from another.
[[nodiscard]] uint64_t digest_of_truth(const std::vector<Overlap>& overlaps);

}  // namespace boresight::detail

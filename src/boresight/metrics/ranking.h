// All images' matches, regrouped by category for drawing curves.
#pragma once

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

class Ranking {
 public:
  Ranking(std::span<const ImageMatches* const> images, size_t categories, size_t lanes);

  /// The objects that a lane counts.
  [[nodiscard]] uint64_t objects(size_t category, size_t lane) const {
    return objects_[category * lanes_ + lane];
  }
  [[nodiscard]] size_t detections(size_t category) const {
    return starts_[category + 1] - starts_[category];
  }

  /// Sorts a category's detections by falling score and returns them. Equal scores keep the order
  /// of the images, then their order within an image. Different categories may be sorted at once.
  std::span<const DetectionOutcome> sort(size_t category);

 private:
  size_t lanes_;
  std::vector<uint64_t> objects_;
  std::vector<size_t> starts_;
  Column<DetectionOutcome> outcomes_;
  Column<uint64_t> keys_;
};

}  // namespace boresight::detail

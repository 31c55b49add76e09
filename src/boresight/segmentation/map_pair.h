// The true and the predicted label map of one image or volume.
#pragma once

#include <span>

#include "boresight/image/label_map.h"

namespace boresight::detail {

/// A panoptic map's segments, and where they are listed.
struct SegmentList {
  std::span<const Segment> segments;
  std::string source;  ///< For messages.
};

struct MapPair {
  /// Stores the prediction's axes in the truth's order. `given_spacing` is the caller's, in the
  /// user's order, or empty. Throws InvalidInput if the shapes, spacings or orientations disagree.
  MapPair(LabelMap true_map, LabelMap predicted_map, const std::vector<double>& given_spacing = {});

  LabelMap truth;
  LabelMap predicted;
  std::vector<double> spacing;  ///< In the order of storage. Empty if nothing states it.
  bool origins_differ = false;  ///< By more than half a voxel.
  SegmentList true_segments;
  SegmentList predicted_segments;
};

/// "122 x 101 x 30".
template <typename T>
[[nodiscard]] std::string show_axes(const std::vector<T>& axes);

}  // namespace boresight::detail

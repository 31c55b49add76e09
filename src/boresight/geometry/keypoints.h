// Poses as x, y, visibility for each keypoint, and their similarity.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "boresight/geometry/box.h"

namespace boresight::detail {

/// The sigmas of COCO's 17 person keypoints.
[[nodiscard]] std::vector<double> coco_keypoint_sigmas();

[[nodiscard]] bool any_visible(std::span<const double> pose);

/// The extent of all the points, visible or not.
[[nodiscard]] Corners keypoint_extent(std::span<const double> pose);
[[nodiscard]] inline Box keypoint_box(std::span<const double> pose) {
  return box_from(keypoint_extent(pose));
}

/// Object keypoint similarity (OKS) to one object, in pycocotools' order of operations.
/// Every pose must have a point for each sigma. Not thread-safe.
class KeypointSimilarity {
 public:
  explicit KeypointSimilarity(std::span<const double> sigmas);

  void set_object(std::span<const double> pose, const Box& box, double area);

  /// The similarity; or 0, where a cheap bound shows that it is below `floor`.
  [[nodiscard]] double to(std::span<const double> pose, double floor = 0);

  /// A pose reaches `floor`, which is above 0, only if one of these points lies in its region.
  [[nodiscard]] std::vector<std::pair<int, Corners>> reaches(double floor) const;
  /// A box around all those regions.
  [[nodiscard]] Corners reach(double floor) const;

 private:
  // A visible point is a region without extent. If none is visible, all share one around the box.
  struct Target {
    size_t offset;
    Corners region;
    double variance;
    double scale;
  };

  std::vector<double> variances_;
  std::vector<Target> targets_;
  std::vector<double> terms_;
  double area_ = 0;
  bool is_regular_ = true;  // No size is negative, so far points have small terms.
};

}  // namespace boresight::detail

// How alike detections and objects are: by box, by mask or by keypoints.
#pragma once

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// Places in the two lists given to Similarity::find.
struct Pair {
  uint32_t detection;
  uint32_t object;
  double similarity;
};

/// Holds buffers, so each thread needs its own. A table's kCrowd flag selects the crowd formula.
class Similarity {
 public:
  virtual ~Similarity() = default;

  /// Throws InvalidInput, naming the row, if one of the image's detections cannot be compared.
  virtual void check(const ImageInput& /*image*/) const {}
  /// Appends each pair whose similarity is at least `floor`, in any order. The lists are rows.
  virtual void find(const ImageInput& image, std::span<const uint32_t> detections,
                    std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) = 0;
};

[[nodiscard]] std::unique_ptr<Similarity> box_similarity(const Table& truth);
/// A detection without a mask is its box's outline. An object without one is empty.
[[nodiscard]] std::unique_ptr<Similarity> mask_similarity(const Table& truth);
[[nodiscard]] std::unique_ptr<Similarity> pose_similarity(const Table& truth,
                                                          std::span<const double> sigmas);

/// These throw InvalidInput for ground truth that cannot be compared so. They return warnings.
[[nodiscard]] std::vector<std::string> check_truth_masks(const Truth& truth);
[[nodiscard]] std::vector<std::string> check_truth_poses(const Truth& truth, size_t points);

}  // namespace boresight::detail

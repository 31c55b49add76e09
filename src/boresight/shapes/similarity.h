// How alike detections and objects are. Each kind of shape has its own measure.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

/// Category slots of detections that have none in the catalog, beside kNone for an unknown id.
inline constexpr uint32_t kSlotLeftOut = kNone - 1;    ///< Known, but not in the chosen subset.
inline constexpr uint32_t kSlotClassless = kNone - 2;  ///< The detection has no category.

/// One image's objects and detections.
struct ImageInput {
  uint32_t slot;  ///< kNone for an image that the ground truth lacks.
  const ImageInfo& info;
  std::span<const uint32_t> objects;  ///< Rows of the truth's table, in input order.
  const Table& found;
  std::span<const uint32_t> rows;           ///< Rows of `found`, in input order,
  std::span<const uint32_t> by_score;       ///< and by falling score, with ties in input order.
  std::span<const uint32_t> category_slot;  ///< For each of `found`'s categories.
  const Id* id = nullptr;                   ///< The image's. An Evaluation always gives it.

  [[nodiscard]] uint32_t category_of(size_t row) const {
    return category_slot[found.category[row]];
  }
};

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
  /// Throws InvalidInput past kMostPairs.
  virtual void find(const ImageInput& image, std::span<const uint32_t> detections,
                    std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) = 0;
};

[[nodiscard]] std::unique_ptr<Similarity> box_similarity(const Table& truth);
/// A detection without a mask is its box's outline. An object without one is empty.
[[nodiscard]] std::unique_ptr<Similarity> mask_similarity(const Table& truth);
[[nodiscard]] std::unique_ptr<Similarity> pose_similarity(const Table& truth,
                                                          std::span<const double> sigmas);

/// Every row must have a quad. The first is their IoU, and the second their rectangles' ProbIoU.
[[nodiscard]] std::unique_ptr<Similarity> quad_similarity(const Table& truth);
[[nodiscard]] std::unique_ptr<Similarity> gaussian_similarity(const Table& truth);

inline constexpr float kUltralyticsAddend = 1e-7F;  ///< Added to what it divides by.

/// Ultralytics' IoU in single precision, and its OKS, which takes 0.53 of the box for the area.
[[nodiscard]] std::unique_ptr<Similarity> float_box_similarity(const Table& truth);
[[nodiscard]] std::unique_ptr<Similarity> box_scaled_pose_similarity(
    const Table& truth, std::span<const double> sigmas);

}  // namespace boresight::detail

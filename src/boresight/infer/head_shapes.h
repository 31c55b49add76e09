// Masks, keypoints and rotated boxes: from a head's outputs to the image's pixels, and through
// mirroring and tiles. Every function throws InvalidInput for a number that is not finite.
#pragma once

#include "boresight/geometry/quad.h"
#include "boresight/infer/head.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Values on a grid that covers the whole input. Interpolated, those above `level` are foreground.
struct MaskField {
  ImageSize grid;
  float level = 0;
  /// Writes the values of one of Candidates::sources inside `window`, row by row.
  std::function<void(size_t source, const PixelRect& window, float* out)> fill;
  /// A mask may leave its box by this share of its side, and if that is not 0, two pixels more.
  float margin = 0;
  /// Whether a pixel is inside the box by its top left corner, as in Ultralytics, or by its centre.
  bool crop_by_corner = false;
  bool drop_empty = false;  ///< A detection with no foreground is dropped.
};

// Each of these adds to `found.add_shapes`, once all the boxes are in. What they are given must
// live as long as `found`, except for tensors, which they share.

/// A mask is computed only inside its box, and straight into runs.
void add_masks(Candidates& found, MaskField field);
/// From [N, height, width] or [N, 1, height, width], with 0.5 as the level.
void add_dense_masks(Candidates& found, const Tensor& masks, float margin);

/// `point(source, k)` gives x, y and confidence.
void add_poses(Candidates& found, size_t points,
               std::function<std::array<float, 3>(size_t source, size_t k)> point);
/// From [N, K, 3].
void add_dense_poses(Candidates& found, const Tensor& keypoints);

/// Turns each box about its centre by `angle(source)`. NMS then goes by ProbIoU.
void rotate_candidates(Candidates& found, const std::function<float(size_t source)>& angle);

/// In a mirror image the model takes left for right. Without `partners`, 17 points are COCO's.
void swap_mirrored_keypoints(Table& rows, std::span<const int> partners);
void clip_keypoints(Table& rows, ImageSize image);

/// The IoU of two rotated boxes' parts inside `part`.
[[nodiscard]] double rotated_iou_within(QuadView a, QuadView b, const Corners& part);

/// Likewise of two masks of one image, which are stored as edges. `part` is within the image.
[[nodiscard]] double mask_iou_within(const StoredMask& a, const StoredMask& b, const Corners& part);

/// Gives `row` of `to` the shapes of an object that is in `pieces`, rows of `from`: the masks'
/// union, each keypoint where it is surest, and a rotated box around them all. `to` must share
/// the arena of `from`.
void join_shapes(const Table& from, std::span<const uint32_t> pieces, Table& to, size_t row);

}  // namespace boresight::detail

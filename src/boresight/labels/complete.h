// Fills in the boxes and areas that a table's source left out.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

/// A row's mask, or failing that its box's outline, on `image`. Errors name the row.
[[nodiscard]] EdgeView row_mask(const Table& table, size_t row, const ImageInfo& image,
                                MaskCodec& codec);

/// A row's rotated box, or else its polygon if that is one ring of four points. Otherwise empty.
[[nodiscard]] std::span<const double> row_quad(const Table& table, size_t row);

/// A row's box, for a table that may not be complete: as given, or else derived as below.
[[nodiscard]] Box shown_box(const Table& table, size_t row, MaskCodec& codec);
/// The area of a row's mask, if it has one that can be drawn; or of its quad; or of its shown_box.
[[nodiscard]] double derived_area(const Table& table, size_t row, MaskCodec& codec);

/// A missing box is the mask's, else the quad's, else the keypoints'. A missing area is
/// derived_area. Throws InvalidInput for a row with no shape at all.
void complete_truth(Table& truth, size_t threads);

/// Missing boxes likewise. As in pycocotools the first row decides what all areas are: the box's if
/// it has one, else the mask's, else the keypoints' extent. `mask_area` puts masks first.
void complete_detections(Table& found, const Table& truth, bool mask_area, size_t threads);

}  // namespace boresight::detail

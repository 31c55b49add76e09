// Masks, keypoints and rotated boxes, as page/shapes.js draws them.
#pragma once

#include "boresight/analysis/page_pictures.h"
#include "boresight/core/json_writer.h"

namespace boresight::detail {

/// Writes [row, {"mask", "outline", "points"}] for the rows that have a picture and more than a
/// box. Once `most_bytes` are used, the rest stay boxes: their number is returned. Rows with crops
/// come first, then those that are shown at first, then the others by score.
size_t write_shapes(JsonWriter& json, const PageRows& page, const PagePictures& pictures,
                    ShapeColumn compared, size_t most_bytes);

}  // namespace boresight::detail

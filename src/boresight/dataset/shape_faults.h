// Objects in ground truth that no model can be expected to find.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

struct ShapeFault {
  enum Kind {
    kReversed,  ///< Its width, height or area is negative.
    kEmpty,     ///< Its width or height is 0.
    kOffImage,  ///< Its centre lies outside the image.
    kRepeated,  ///< An earlier object has the same image, category, shapes and track.
  };
  Kind kind;
  uint32_t row;
};

/// At most one for each row, in order of row. Crowds, ignored objects and rows without a box of
/// their own are left out. Tracked objects may leave the image.
[[nodiscard]] std::vector<ShapeFault> find_shape_faults(const Table& truth, size_t threads = 1);

/// What is wrong with the row, and the fix: "gt.json: annotation 2 (...): its box is empty".
[[nodiscard]] std::string describe(const ShapeFault& fault, const Table& truth);

/// Whether every row of a YOLO dataset is a parallelogram of four corners, and some are not
/// upright.
[[nodiscard]] bool holds_rotated_boxes(const Table& table);

}  // namespace boresight::detail

// Writing the rows of YOLO's label files, which yolo.h describes.
#pragma once

#include "boresight/formats/omissions.h"
#include "boresight/geometry/outline.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// All of a dataset's rows have one form, or Ultralytics discards some of them.
struct YoloRowForm {
  enum Shape { kBoxes, kPolygons, kPoses, kRotated };
  Shape shape = kBoxes;
  size_t keypoints = 0;  ///< Of a pose. Shorter ones are padded with unlabelled points.
  bool scored = false;   ///< Predictions end in their confidence, and are not clipped.
};

/// Notes in `omissions` all that the rows cannot hold. Not thread-safe.
class YoloWriter {
 public:
  YoloWriter(const Table& table, const YoloRowForm& form, Omissions& omissions)
      : table_(table), form_(form), omissions_(omissions) {}

  /// The line for a row whose image has a size. Empty if the row must be left out.
  [[nodiscard]] std::string line(size_t row, size_t class_index);

 private:
  void lose(size_t row, std::string_view kind);
  [[nodiscard]] Ring outline_of(size_t row, const ImageInfo& image);
  [[nodiscard]] Ring clipped(size_t row, Ring ring, const ImageInfo& image);
  [[nodiscard]] Ring corners_inside(size_t row, Ring ring, const ImageInfo& image);
  [[nodiscard]] std::string pose_fields(size_t row, const ImageInfo& image);

  const Table& table_;
  YoloRowForm form_;
  Omissions& omissions_;
  MaskCodec codec_;
  Rasterizer rasterizer_;
};

}  // namespace boresight::detail

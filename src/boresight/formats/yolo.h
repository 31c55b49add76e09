// YOLO label files: a row for each object, with its class and fractions of the image's size.
//
//   class cx cy w h                  a box
//   class x1 y1 x2 y2 x3 y3 ...      a polygon, or a rotated box's four corners
//   class cx cy w h x y [v] ...      a pose, where data.yaml has a kpt_shape
//
// A prediction's row may go on with its confidence, and any row with its track's number.
#pragma once

#include <map>

#include "boresight/formats/problems.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

inline constexpr int64_t kMaxYoloClass = 1'000'000;

struct YoloClasses {
  std::string source;                    ///< For messages. Empty if no file was found.
  std::map<int64_t, std::string> names;  ///< Each is empty where a file only counts them.
  size_t keypoints = 0;                  ///< From kpt_shape: the points, and the numbers in each.
  size_t keypoint_numbers = 0;
};

struct YoloReading {
  Side side = Side::kTruth;
  YoloClasses classes;
  bool confidence_first = false;
  /// Without a kpt_shape: the rows are poses of so many points, if all of their lengths fit.
  size_t likely_keypoints = 0;
  size_t threads = 1;
  Problems* problems = nullptr;
};

/// Adds the rows in the `label_file` of each of the table's images. Category ids are class
/// indices, and all coordinates are still fractions. Results may have the class after the last
/// name, for they may count from 1.
void read_yolo_rows(Table& table, const YoloReading& reading);

/// Throws the InvalidInput for a class that has no name. `place` names the row.
[[noreturn]] void refuse_unnamed_class(const std::string& place, int64_t index, size_t names,
                                       const std::string& source);

/// Multiplies all coordinates by each image's width and height. No image with rows may lack them.
void scale_to_pixels(Table& table);

/// Gives a YOLO dataset's poses the area that Ultralytics does, for its files have none, and says
/// so. Any other table stays as it is.
void size_yolo_poses(Table& truth);

/// Whether these label files have confidences, by their first rows.
[[nodiscard]] bool has_confidences(const std::vector<std::string>& paths,
                                   const YoloClasses& classes);

/// Whether the file starts with a row of five numbers or more.
[[nodiscard]] bool starts_with_yolo_row(const std::filesystem::path& path);

}  // namespace boresight::detail

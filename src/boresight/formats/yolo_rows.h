// The numbers in YOLO label files, and what they mean.
//
// One row is often ambiguous: six numbers are a triangle, or a box with a confidence and a track.
// So all the rows are parsed first, and their form is decided from all of them.
#pragma once

#include "boresight/formats/yolo.h"

namespace boresight::detail {

struct YoloRow {
  int64_t class_index;
  uint32_t line;
  std::span<const double> numbers;  ///< All that follow the class.
};

struct YoloFile {
  std::vector<YoloRow> rows;
  std::vector<double> numbers;  ///< What the rows point into.
  size_t shapeless = 0;         ///< Rows of a class and a confidence alone.
  std::vector<std::string> warnings;
};

[[nodiscard]] YoloFile parse_yolo_file(const std::filesystem::path& path, Side side,
                                       Problems* problems);

/// A row's numbers, taken apart.
struct YoloParts {
  std::span<const double> shape;
  std::optional<double> confidence;
  std::optional<double> track;
};

class YoloForm {
 public:
  YoloForm(std::span<const YoloFile> files, const YoloReading& reading);

  [[nodiscard]] YoloParts parts_of(std::span<const double> numbers) const;

  size_t keypoints = 0;  ///< 0 unless the rows are poses.
  size_t keypoint_numbers = 0;

 private:
  [[nodiscard]] bool ends_in_track(std::span<const double> numbers) const;
  /// How many numbers follow the shape's, if the row is a pose.
  [[nodiscard]] std::optional<size_t> past_pose(size_t count) const;

  Side side_;
  bool confidence_first_;
  bool tracked_ = false;
};

/// Whether it may be a track's number, which trackers count from 1.
[[nodiscard]] bool is_track_number(double value);

}  // namespace boresight::detail

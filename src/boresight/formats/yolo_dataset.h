// Where a YOLO dataset keeps things: its data.yaml or names file, its labels and its images.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace boresight::detail {

inline constexpr int64_t kMaxYoloClass = 1'000'000;

struct YoloClasses {
  std::string source;  ///< For messages. Empty if no file was found.
  std::map<int64_t, std::string> names;
  size_t keypoints = 0;  ///< From kpt_shape: the points, and the numbers in each.
  size_t keypoint_numbers = 0;
};

/// A data.yaml, or a text file with a name on each line.
[[nodiscard]] YoloClasses read_yolo_classes(const std::filesystem::path& path);
/// From such a file in `folder` or up to two folders above it.
[[nodiscard]] YoloClasses find_yolo_classes(const std::filesystem::path& folder);

/// An image, a label file, or both. The other is empty.
struct YoloEntry {
  std::filesystem::path image;
  std::filesystem::path labels;
};

struct YoloDataset {
  YoloClasses classes;
  std::map<std::string, YoloEntry> entries;  ///< By stem.
};

struct YoloPaths {
  std::filesystem::path names;  ///< Both are looked for, if empty.
  std::filesystem::path images;
  std::string split;  ///< By default "val".
};

[[nodiscard]] bool is_yaml(const std::filesystem::path& path);

/// From a data.yaml, a folder that holds one, or a folder of label files.
[[nodiscard]] YoloDataset find_yolo_dataset(const std::filesystem::path& path,
                                            const YoloPaths& paths);

}  // namespace boresight::detail

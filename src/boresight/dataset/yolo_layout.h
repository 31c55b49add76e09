// Where a YOLO dataset keeps things: its description, its splits, its labels and its pictures.
#pragma once

#include "boresight/dataset/format.h"
#include "boresight/formats/yolo.h"

namespace boresight::detail {

struct YoloLayout {
  YoloClasses classes;
  std::vector<std::string> pictures;  ///< Paths, not yet paired with the labels.
  std::vector<std::string> labels;
  std::vector<std::string> absent;  ///< Pictures that a list names, and that are not there.
  std::vector<std::string> unused;  ///< Other files among them.
  std::vector<std::string> notes;
};

/// One split, from a data.yaml, a .data file, a list of pictures, a folder that holds one of
/// those, or a folder of label files.
[[nodiscard]] YoloLayout find_yolo_layout(const Location& location, const AnyReading& reading);

[[nodiscard]] std::vector<std::string> yolo_splits(const Location& location);

/// False for the text files that lie beside labels: read-mes, class names and lists of pictures.
[[nodiscard]] bool may_hold_labels(const std::filesystem::path& file);

}  // namespace boresight::detail

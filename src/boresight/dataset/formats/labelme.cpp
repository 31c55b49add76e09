// LabelMe's JSON: one file, or a folder with a file for each image.
#include "boresight/formats/labelme.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/format.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/yolo_layout.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

bool holds_labelme(const Location& location) {
  if (!location.is_folder) {
    return extension_of(location.path) == ".json" && is_regular_file(location.path) &&
           starts_as_labelme(location.input());
  }
  // A folder that holds YOLO's or VOC's labels as well is read as those.
  const auto is_yolo = [&](const std::string& file) {
    return may_hold_labels(location.path / file);
  };
  const auto is_labelme = [&](const std::string& file) {
    return is_labelme_file(location.path / file);
  };
  return std::ranges::any_of(location.files(".json"), is_labelme) &&
         std::ranges::none_of(location.files(".txt"), is_yolo);
}

Table read_labelme_dataset(const Location& location, Side side, const AnyReading& reading,
                           const Table* /*truth*/) {
  std::vector<std::string> files = location.files(".json");
  std::vector<std::string> notes;
  if (!keep_split(files, location.path, reading.split, notes))
    require_split_in_path(location.path, reading.split);
  for (std::string& file : files) file = location.path / file;
  if (!location.is_folder) files = {location.path};
  Table table = read_labelme(files, printable(location.path.native()), reading.coco.threads,
                             reading.problems);
  table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
  name_images_by(table, &ImageInfo::label_file, reading.problems);
  if (side == Side::kDetections) mark_unscored(table);
  return table;
}

}  // namespace

Format labelme_format() {
  return {25, holds_labelme, read_labelme_dataset,
          [](const Location& location) { return splits_among(location.files(".json")); },
          [](const Location&, const AnyReading&) { return false; }};
}

}  // namespace boresight::detail

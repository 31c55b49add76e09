// COCO JSON: a file, or a folder that has one for each split.
#include "boresight/formats/coco.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/class_names.h"
#include "boresight/dataset/format.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/yolo_layout.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

// A folder with more has a file for each image, in some other format.
constexpr size_t kMostCocoFiles = 64;

std::vector<std::string> coco_files_in(const Location& folder) {
  std::vector<std::string> files = folder.files(".json");
  if (files.size() > kMostCocoFiles) return {};
  std::erase_if(files, [&](const std::string& file) {
    const std::string head = Input(folder.path / file).slice(0, 4096);
    const auto has = [&](const char* key) { return head.find(key) != std::string::npos; };
    return stem_of(file).starts_with("captions_") ||
           !(has("\"images\"") || has("\"annotations\"") || has("\"licenses\"") ||
             has("\"supercategory\"") || has("\"image_id\""));
  });
  return files;
}

bool holds_coco(const Location& location) {
  if (location.is_folder) {
    const auto is_label = [&](const std::string& file) {
      return may_hold_labels(location.path / file);
    };
    return std::ranges::none_of(location.files(".txt"), is_label) &&
           !coco_files_in(location).empty();
  }
  if (is_yaml(location.path)) return false;
  const std::string extension = extension_of(location.path);
  if (extension != ".txt" && extension != ".data") return true;
  const std::string head = location.input().slice(0, 4096);
  const size_t first = head.find_first_not_of(" \t\r\n");
  return first == std::string::npos || head[first] == '[' || head[first] == '{';
}

// The one file of the split. COCO's own download has one for boxes and masks, and one for poses.
Location coco_file_of(const Location& folder, const AnyReading& reading,
                      std::vector<std::string>& notes) {
  std::vector<std::string> files = coco_files_in(folder);
  if (!keep_split(files, folder.path, reading.split, notes, SplitNames::kFoldersAndFiles))
    require_split_in_path(folder.path, reading.split);
  const bool poses = reading.coco.keypoints && !reading.coco.masks;
  const auto is_usual = [&](const std::string& file) {
    return stem_of(file).starts_with(poses ? "person_keypoints_" : "instances_");
  };
  if (std::ranges::any_of(files, is_usual)) std::erase_if(files, std::not_fn(is_usual));
  if (files.size() > 1) {
    fail("{}: both {} and {} look like COCO JSON; give one of them",
         printable(folder.path.native()), quote(files[0]), quote(files[1]));
  }
  notes.push_back(
      str("{}: the file {} is read.", printable(folder.path.native()), printable(files[0])));
  return Location(folder.path / files[0]);
}

Table read_coco_dataset(const Location& location, Side side, const AnyReading& reading,
                        const Table* /*truth*/) {
  std::vector<std::string> notes;
  const Location file = location.is_folder ? coco_file_of(location, reading, notes) : location;
  CocoReading wanted = reading.coco;
  if (reading.as_written) wanted.masks = wanted.keypoints = true;
  Table table = (side == Side::kTruth ? read_coco_truth : read_coco_results)(file.input(), wanted);
  table.origin = file.path;
  table.notes = std::move(notes);
  if (side == Side::kTruth && !location.is_folder && !reading.split.empty() &&
      !is_named_for_split(file.path, reading.split)) {
    table.warnings.push_back(
        str("{}: a COCO file has no splits, so all of it is read as {}. Give that split's own "
            "file, or leave out `split`.",
            printable(file.path.native()), quote(reading.split)));
  }
  return table;
}

std::vector<std::string> coco_splits(const Location& location) {
  return splits_among(coco_files_in(location), SplitNames::kFoldersAndFiles);
}

bool coco_holds_results(const Location& location, const AnyReading& reading) {
  std::vector<std::string> notes;
  return holds_coco_results(
      (location.is_folder ? coco_file_of(location, reading, notes) : location).input());
}

}  // namespace

Format coco_format() {
  return {30, holds_coco, read_coco_dataset, coco_splits, coco_holds_results, true};
}

}  // namespace boresight::detail

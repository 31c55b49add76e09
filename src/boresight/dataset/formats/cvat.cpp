// CVAT's exports: an XML file, or the unpacked folder that has it beside images/.
#include "boresight/formats/cvat.h"

#include "boresight/core/text.h"
#include "boresight/dataset/align.h"
#include "boresight/dataset/format.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/splits.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

std::filesystem::path cvat_file_of(const Location& location) {
  return location.is_folder ? location.path / "annotations.xml" : location.path;
}

bool holds_cvat(const Location& location) {
  const std::filesystem::path file = cvat_file_of(location);
  return extension_of(file) == ".xml" && is_cvat_file(file);
}

// Subsets such as "default" are no splits, and are all read.
std::vector<std::string> splits_in(const CvatFile& file) {
  std::vector<std::string> subsets = file.subsets();
  const auto is_split = [](const std::string& name) { return !split_kind(name).empty(); };
  return std::ranges::any_of(subsets, is_split) ? subsets : std::vector<std::string>();
}

Table read_cvat_dataset(const Location& location, Side side, const AnyReading& reading,
                        const Table* /*truth*/) {
  const std::filesystem::path path = cvat_file_of(location);
  const CvatFile file(path);
  std::vector<std::string> notes;
  std::vector<std::string> chosen = reading.split.empty() ? splits_in(file) : file.subsets();
  if (chosen.empty()) {
    require_split_in_path(path, reading.split);
  } else {
    chosen = choose_splits(chosen, reading.split, path, notes);
  }
  Table table = file.read(chosen, reading.problems);
  table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
  name_images_by(table, &ImageInfo::file_name, reading.problems);
  if (side == Side::kDetections) mark_unscored(table);
  if (side == Side::kTruth && reading.names.empty()) {
    // The declared order is that of CVAT's own YOLO and COCO exports.
    rename_categories(table, [](size_t category) { return Id(category + 1); });
  }
  return table;
}

}  // namespace

Format cvat_format() {
  return {10, holds_cvat, read_cvat_dataset,
          [](const Location& location) { return splits_in(CvatFile(cvat_file_of(location))); },
          [](const Location&, const AnyReading&) { return false; }};
}

}  // namespace boresight::detail

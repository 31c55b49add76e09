#include "boresight/dataset/formats/voc.h"

#include <algorithm>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/image_names.h"
#include "boresight/dataset/splits.h"
#include "boresight/dataset/yolo_layout.h"
#include "boresight/formats/voc.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

struct XmlFolder {
  std::filesystem::path path;
  std::vector<std::string> files;
};

XmlFolder xml_folder_of(const Location& location) {
  if (!location.is_folder) return {location.path.parent_path(), {location.path.filename()}};
  const std::vector<std::string> all = location.files(".xml");
  for (const std::string_view name : {"Annotations/", "annotations/"}) {
    XmlFolder folder{location.path / name.substr(0, name.size() - 1)};
    for (const std::string& file : all) {
      if (file.starts_with(name)) folder.files.push_back(file.substr(name.size()));
    }
    if (!folder.files.empty()) return folder;
  }
  return {location.path, all};
}

std::filesystem::path image_sets_of(const XmlFolder& folder) {
  return (folder.path / "../ImageSets/Main").lexically_normal();
}

// Beside the splits lie a list for each class, and "trainval", which is two of them.
std::vector<std::string> listed_voc_splits(const XmlFolder& folder) {
  std::vector<std::string> splits;
  if (!is_directory(image_sets_of(folder))) return splits;
  for (const std::string& file : list_files(image_sets_of(folder), ".txt")) {
    if (!split_kind(stem_of(file)).empty()) splits.emplace_back(stem_of(file));
  }
  return splits;
}

void keep_listed(XmlFolder& folder, const std::filesystem::path& list) {
  const NameIndex index(std::vector<ImageName>(folder.files.begin(), folder.files.end()));
  std::set<std::string> listed;
  const std::string text = read_text(list);
  for (TextRows rows(text, list.native(), TextRows::kWholeLines); rows.next();) {
    uint32_t file = index.find(ImageName(rows[0], false));
    if (file == kNone) file = index.find(ImageName(rows[0]));
    if (file == kNone)
      rows.refuse(str("there is no {}.xml; add it, or remove the line", printable(rows[0])));
    if (file == NameIndex::kAmbiguous)
      rows.refuse(str("several files are named {}; put the folder before it", quote(rows[0])));
    listed.insert(folder.files[file]);
  }
  folder.files.assign(listed.begin(), listed.end());
}

std::vector<std::string> voc_splits(const Location& location) {
  if (!location.is_folder) return {};
  const XmlFolder folder = xml_folder_of(location);
  const std::vector<std::string> lists = listed_voc_splits(folder);
  return lists.empty() ? splits_among(folder.files) : lists;
}

}  // namespace

bool holds_voc(const Location& location) {
  if (!location.is_folder) return extension_of(location.path) == ".xml";
  const XmlFolder folder = xml_folder_of(location);
  const auto on_top = [](const std::string& file) { return file.find('/') == std::string::npos; };
  if (folder.files.empty()) return false;
  if (folder.path != location.path || std::ranges::any_of(folder.files, on_top)) return true;
  return std::ranges::none_of(location.files(".txt"), [&](const std::string& file) {
    return file.find("ImageSets/") == std::string::npos && may_hold_labels(location.path / file);
  });
}

Table read_voc_dataset(const Location& location, Side side, const AnyReading& reading,
                       const Table* /*truth*/) {
  XmlFolder folder = xml_folder_of(location);
  std::vector<std::string> notes;
  const std::vector<std::string> lists = listed_voc_splits(folder);
  const std::filesystem::path list = image_sets_of(folder) / (reading.split + ".txt");
  if (location.is_folder && !reading.split.empty() && exists(list)) {
    keep_listed(folder, list);
  } else if (location.is_folder && !keep_split(folder.files, folder.path, reading.split, notes)) {
    require_split_in_path(folder.path, reading.split);
  }
  Table table = read_file_per_image(folder.path, folder.files, reading, [&](const auto& path) {
    return read_voc_file(path, reading.problems);
  });
  table.source = printable(location.path.native());
  table.boxes_are_corners = true;
  table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
  if (side == Side::kTruth && location.is_folder && reading.split.empty() && !lists.empty()) {
    (lists.size() > 1 ? table.warnings : table.notes)
        .push_back(str("{}: all {} are read, though ImageSets/Main has lists for {}. `split` "
                       "chooses one.",
                       table.source, counted(table.images.size(), "image"),
                       printable(joined(lists))));
  }
  return table;
}

Format voc_format() { return {20, holds_voc, read_voc_dataset, voc_splits}; }

}  // namespace boresight::detail

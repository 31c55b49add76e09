// The table of dataset formats. Each file formats/NAME.cpp defines `Format NAME_format()`, and
// nothing else needs to know of it.
#pragma once

#include <optional>

#include "boresight/dataset/any_format.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

/// What is at a path. A folder is listed at most once, and a file is opened at most once.
class Location {
 public:
  explicit Location(std::filesystem::path where, std::shared_ptr<const Input> opened = {});

  const std::filesystem::path path;
  const bool is_folder;

  /// A folder's files at any depth that have this extension, such as ".xml": see list_files. The
  /// empty extension means all.
  [[nodiscard]] std::vector<std::string> files(std::string_view extension = {}) const;
  [[nodiscard]] const Input& input() const;

 private:
  mutable std::optional<std::vector<std::string>> files_;
  mutable std::shared_ptr<const Input> input_;
};

struct Format {
  /// The lowest that recognises a location reads it. Pascal VOC has 20, COCO 30 and YOLO 40.
  int order;
  bool (*recognises)(const Location& location);
  /// The rows as the files have them. Category ids that are texts are names if `named_by_file`.
  /// `truth` may be null, and serves only to tell what ambiguous rows are.
  Table (*read)(const Location& location, Side side, const AnyReading& reading, const Table* truth);
  /// Optional: the splits.
  std::vector<std::string> (*splits)(const Location& location) = nullptr;
  /// Optional: a faster way to tell whether it has scores than to read it.
  bool (*holds_results)(const Location& location, const AnyReading& reading) = nullptr;
  bool streams = false;  ///< stream_coco_results can read its files.
};

/// Throws InvalidInput for an archive.
[[nodiscard]] const Format& format_of(const Location& location);

/// For formats with a file for each image: reads `files`, which are relative to `folder`, and joins
/// them. `read_one` gives a table of one image. The ids are as image_ids_of gives them.
[[nodiscard]] Table read_file_per_image(
    const std::filesystem::path& folder, const std::vector<std::string>& files,
    const AnyReading& reading, const std::function<Table(const std::filesystem::path&)>& read_one);

/// For a table whose images are numbered from 0: gives them the ids that image_ids_of makes of the
/// path that each has in `field`.
void name_images_by(Table& table, std::string ImageInfo::* field, Problems* problems);

/// For a format that has no scores, when it is read as results.
void mark_unscored(Table& table);

}  // namespace boresight::detail

// Sets of label maps on disk: a folder, one file, or COCO's panoptic JSON with its PNGs. Only their
// names are read here.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "boresight/image/label_array.h"

namespace boresight::detail {

struct MapFile {
  Id id;
  std::string path;
  std::vector<Segment> segments;  ///< Panoptic only.
};

struct MapCategory {
  Id id;
  std::string name;
  bool is_thing = false;
};

struct MapFiles {
  std::string source;  ///< For messages. Safe to print.
  bool is_one_file = false;
  std::vector<MapFile> files;  ///< By id, each once.
  std::vector<MapCategory> categories;
  std::vector<std::string> warnings;

  /// Null if there is none.
  [[nodiscard]] const MapFile* find(const Id& id) const;
};

/// The PNG, NIfTI and .npy files whose names end in `suffix` before the extension, down to two
/// folders below `path`; or `path` itself. An id is the relative path without suffix and extension.
/// Throws InvalidInput if there are none, or if two have one id.
[[nodiscard]] MapFiles list_label_maps(const std::filesystem::path& path, std::string_view suffix);

/// The PNGs are in `folder`, by default `path` without its extension. Of two records for one image
/// or one segment the last stays, as in panopticapi, with a warning.
[[nodiscard]] MapFiles read_panoptic(const std::filesystem::path& path,
                                     std::filesystem::path folder, bool is_truth, size_t threads);

}  // namespace boresight::detail

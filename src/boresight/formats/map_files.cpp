#include "boresight/formats/map_files.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {

const MapFile* MapFiles::find(const Id& id) const {
  const auto found = std::ranges::lower_bound(files, id, {}, &MapFile::id);
  return found != files.end() && found->id == id ? &*found : nullptr;
}

MapFiles list_label_maps(const std::filesystem::path& path, std::string_view suffix) {
  constexpr int kDepth = 2;
  MapFiles set{.source = printable(path.native())};
  if (std::error_code ignored; is_regular_file(path, ignored)) {
    set.is_one_file = true;
    set.files.push_back({std::string(stem_of(path.native())), path.native()});
    return set;
  }
  for (const std::string_view extension : {".png", ".nii", ".npy"}) {
    for (const std::string& file : list_files(path, extension, kDepth)) {
      std::string_view name = without_gzip(file);
      name.remove_suffix(extension.size());
      if (!name.ends_with(suffix)) continue;
      name.remove_suffix(suffix.size());
      set.files.push_back({std::string(name), (path / file).native()});
    }
  }
  if (set.files.empty()) {
    fail("{}: it has no .png, .nii, .nii.gz or .npy file{}; give the folder of the label maps",
         set.source, suffix.empty() ? "" : " whose name ends in " + quote(suffix));
  }
  std::ranges::stable_sort(set.files, {}, &MapFile::id);
  if (const auto twin = std::ranges::adjacent_find(set.files, {}, &MapFile::id);
      twin != set.files.end()) {
    fail("{} and {} are both the map of {}; remove one", printable(twin[0].path),
         printable(twin[1].path), show(twin->id));
  }
  return set;
}

}  // namespace boresight::detail

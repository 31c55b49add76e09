// The one rule by which a name means an image: a label file's, a picture's or a result's.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "boresight/formats/problems.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// "000139" is 139. Any other id stays as it is.
[[nodiscard]] Id as_number(const Id& id);

/// A path, reduced to what identifies an image. Backslashes are slashes, accents are composed, and
/// the folders that only say what kind of file it is, such as "images" and "labels", are left out.
struct ImageName {
  /// `has_extension` is false for an id, in which a dot may be part of the stem.
  explicit ImageName(std::string_view path, bool has_extension = true);

  std::string path;  ///< Without the extension.
  std::string extension;

  [[nodiscard]] std::string_view stem() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }
};

/// Finds a name by its stem; or failing that, by the number that the stem spells. Among several
/// with that stem, it is the one that shares the most folders at its end, and then the extension.
class NameIndex {
 public:
  static constexpr uint32_t kAmbiguous = kNone - 1;

  /// An empty name is never found.
  explicit NameIndex(const std::vector<ImageName>& names);

  /// The place in `names`, kNone or kAmbiguous.
  [[nodiscard]] uint32_t find(const ImageName& name) const;

 private:
  using Keys = std::unordered_map<std::string, uint32_t>;

  Keys stems_;
  Keys numbers_;
  // Only for the stems that repeat: whole names, and their ends from each slash on.
  Keys wholes_;
  Keys ends_;
};

/// An id for the image of each file: its stem; or if stems repeat, its path below the folder that
/// all share. A note in `table` then says so. Two files for one id are an error; with `problems`,
/// the later gets an empty id.
[[nodiscard]] std::vector<std::string> image_ids_of(const std::vector<std::string>& files,
                                                    Table& table, Problems* problems);

}  // namespace boresight::detail

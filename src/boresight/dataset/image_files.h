// Which file is an image's picture. Every command asks here.
#pragma once

#include <filesystem>
#include <vector>

#include "boresight/image/image.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

struct ImageFile {
  std::filesystem::path path;
  std::filesystem::path name;  ///< Within the folder. It never leads out of it.
  Id id;
  ImageSize annotated;  ///< Empty where unknown.
  bool found = true;    ///< If not, `path` is where it should have been.
};

/// The names of a folder's pictures, at any depth. Hidden files are left out, and so is the folder
/// `except`. The files that are not pictures are added to `others`, if given.
[[nodiscard]] std::vector<std::string> pictures_under(const std::filesystem::path& folder,
                                                      const std::filesystem::path& except,
                                                      std::vector<std::string>* others = nullptr);

/// Each file's name; or its stem as a number, if `numbers` are wanted and all are distinct numbers.
void give_ids(std::span<ImageFile> files, bool numbers = true);

/// One file, or those of pictures_under() in order of name, with ids. Throws if there are none.
[[nodiscard]] std::vector<ImageFile> list_images(const std::filesystem::path& images,
                                                 const std::filesystem::path& except = {},
                                                 std::vector<std::string>* others = nullptr);

/// The picture of each of `images`, which are numbers of the table's images.
///
/// It is the file that the image's name leads to in `folder`; or else the one there that has that
/// name, by NameIndex; or else, where no name fits, the one named after its id. Without a `folder`,
/// the dataset's layout says where the pictures are, or they are looked for where such datasets
/// usually keep them. Names come from users' files, so one that leads out of the folder is not
/// followed.
[[nodiscard]] std::vector<ImageFile> find_pictures(const Table& truth,
                                                   std::span<const uint32_t> images,
                                                   const std::filesystem::path& folder = {},
                                                   const std::filesystem::path& except = {});

/// Likewise for all of the table's images.
[[nodiscard]] std::vector<ImageFile> find_all_pictures(const Table& truth,
                                                       const std::filesystem::path& folder = {});

}  // namespace boresight::detail

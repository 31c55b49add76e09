// Finding the images to run a model on.
#pragma once

#include <filesystem>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/image/image.h"
#include "boresight/metrics/truth.h"

namespace boresight::detail {

struct ImageFile {
  std::filesystem::path path;
  std::filesystem::path name;  ///< Within the folder.
  Id id;
  ImageSize annotated;  ///< Empty where unknown.
};

/// One file, or a folder's JPEG and PNG files at any depth, in order of name. Hidden files are left
/// out, and so is the folder `except`. Throws if there are none. The ids are as predict() says.
[[nodiscard]] std::vector<ImageFile> list_images(const std::filesystem::path& images,
                                                 const std::filesystem::path& except = {});

/// Where in `folder` each image that `truth` scores should be.
[[nodiscard]] std::vector<ImageFile> annotated_images(const Truth& truth,
                                                      const std::filesystem::path& folder,
                                                      const std::filesystem::path& except = {});

}  // namespace boresight::detail

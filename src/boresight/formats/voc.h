// Pascal VOC's XML annotations, a file for each image.
#pragma once

#include <filesystem>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// The folder of XML files that `path` is or holds as Annotations/, or `path` if it is one such
/// file. Otherwise empty.
[[nodiscard]] std::filesystem::path find_voc_annotations(const std::filesystem::path& path);

/// Image ids are the files' stems, and category ids the objects' names. Corners stay as written.
/// `difficult` becomes kIgnore. An object's <score> or <confidence> is kept, and is 1 if absent.
[[nodiscard]] Table read_voc_annotations(const std::filesystem::path& path, size_t threads,
                                         const std::string& split = {});

}  // namespace boresight::detail

// Pascal VOC's XML annotations, a file for each image.
#pragma once

#include <filesystem>

#include "boresight/formats/problems.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// One image, whose id is the file's stem. Category ids are the objects' names, and corners stay as
/// written. `difficult` becomes kIgnore. An object's <score> or <confidence> is kept; without one
/// it has 1, and kNoScore.
[[nodiscard]] Table read_voc_file(const std::filesystem::path& path, Problems* problems = nullptr);

}  // namespace boresight::detail

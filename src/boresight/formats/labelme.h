// LabelMe's JSON, a file for each image.
#pragma once

#include <filesystem>

#include "boresight/formats/problems.h"
#include "boresight/io/input.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Whether a file starts as LabelMe's do. They read only as far as they must, and never throw.
[[nodiscard]] bool starts_as_labelme(const Input& input);
[[nodiscard]] bool is_labelme_file(const std::filesystem::path& file);

/// Image ids count from 0, and category ids are the labels. Rectangles, polygons, circles and masks
/// are objects, and points their keypoints. Other kinds of JSON are passed over, with a warning.
[[nodiscard]] Table read_labelme(std::span<const std::string> files, const std::string& source,
                                 size_t threads, Problems* problems);

}  // namespace boresight::detail

// Folders with a text file for each image. Ground truth has rows of `class x1 y1 x2 y2
// [difficult]`, and detections of `class score x1 y1 x2 y2`. A class is a whole number or a name.
#pragma once

#include <filesystem>

#include "boresight/labels/instances.h"

namespace boresight::detail {

/// `files` are as list_files gives them, and `id_of` makes an image's id of one's path.
[[nodiscard]] Table read_box_files(const std::filesystem::path& folder,
                                   const std::vector<std::string>& files, Side side, size_t threads,
                                   const std::function<Id(std::string_view)>& id_of);

/// The first field of each row: a list of images or of videos.
[[nodiscard]] std::vector<std::string> read_name_list(const std::filesystem::path& path);

}  // namespace boresight::detail

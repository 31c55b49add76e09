// Checking the sizes that annotations state against their pictures.
#pragma once

#include <filesystem>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// Finds the pictures as find_pictures does, and notes each in its image. An image without a size
/// takes its picture's. Where the two differ there is a warning, and the size that the objects seem
/// to be drawn in is kept: the stated one if the picture was only resized since.
void measure_pictures(Table& truth, const std::filesystem::path& folder, size_t threads);

}  // namespace boresight::detail

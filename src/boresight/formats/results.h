// Saving detections.
#pragma once

#include <filesystem>

#include "boresight/labels/labels.h"

namespace boresight {

/// Writes COCO results JSON, whole or not at all. Throws FileError.
void save_results(const Detections& found, const std::filesystem::path& path);

}  // namespace boresight

// Saving detections.
#pragma once

#include <filesystem>

#include "boresight/labels/labels.h"

namespace boresight {

/// Writes COCO results JSON, whole or not at all. Throws FileError.
void save_results(const Detections& found, const std::filesystem::path& path);

/// Writes WIDER FACE's tree, `folder`/EVENT/IMAGE.txt, each file by falling score. An image's event
/// comes from its id, as in "0--Parade/0_Parade_1", or from the folder of .mat files
/// `ground_truth`.
void save_widerface(const Detections& found, const std::filesystem::path& folder,
                    const std::filesystem::path& ground_truth = {});

}  // namespace boresight

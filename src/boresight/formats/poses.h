// 3D poses and their validity flags, from NumPy's .npy files or from JSON.
#pragma once

#include <filesystem>

#include "boresight/labels/instances.h"

namespace boresight::detail {

/// An array [N, J, 3 or more]; or a JSON object that has one under "gt" or "pred", and perhaps
/// flags under "has_3d_joints". Samples are numbered from 0. `valid`, if given, replaces those
/// flags.
[[nodiscard]] Table read_poses(const std::filesystem::path& path, Side side,
                               const std::filesystem::path& valid = {});

}  // namespace boresight::detail

// JHMDB's own split files and puppet masks.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "boresight/core/image_size.h"

namespace boresight::detail {

/// In the benchmark's order.
inline constexpr std::string_view kJhmdbClasses[] = {
    "brush_hair", "catch", "clap",   "climb_stairs",   "golf",  "jump",       "kick_ball",
    "pick",       "pour",  "pullup", "push",           "run",   "shoot_ball", "shoot_bow",
    "shoot_gun",  "sit",   "stand",  "swing_baseball", "throw", "walk",       "wave"};

/// Rows of "VIDEO.avi 1" for training, 2 for testing, or 0 for neither. Returns one side's videos,
/// without their suffixes.
[[nodiscard]] std::vector<std::string> read_jhmdb_split(const std::filesystem::path& path,
                                                        bool training);

struct PuppetBoxes {
  ImageSize size;
  /// Each frame's first and last column and row, as x1 y1 x2 y2. They count from 1, as in the
  /// benchmark's ground truth. An empty mask has none.
  std::vector<std::optional<std::array<double, 4>>> boxes;
};

/// The boxes around `part_mask` in a puppet_mask.mat.
[[nodiscard]] PuppetBoxes read_puppet_boxes(const std::filesystem::path& path);

}  // namespace boresight::detail

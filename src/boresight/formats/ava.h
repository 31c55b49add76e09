// AVA's CSV files and label maps. A frame's id is "VIDEO,0904": four digits or more, then any
// decimals.
#pragma once

#include <filesystem>

#include "boresight/labels/instances.h"

namespace boresight::detail {

struct AvaFrame {
  std::string video;
  double second = 0;

  [[nodiscard]] Id id() const;
  /// From "VIDEO,SECOND", however the second is spelled. Empty for any other id.
  [[nodiscard]] static std::optional<AvaFrame> of(const Id& id);
};

/// Rows of video_id,timestamp,x1,y1,x2,y2,action_id[,score]; or of the first two, for an empty
/// frame. Ground truth keeps its eighth column as `score` too, for the reference sorts by it.
/// There a person without an action is a row without a category.
[[nodiscard]] Table read_ava_csv(const std::filesystem::path& path, Side side);

/// Rows of video_id,timestamp.
[[nodiscard]] std::vector<Id> read_ava_exclusions(const std::filesystem::path& path);

/// A .pbtxt file.
[[nodiscard]] std::vector<Category> read_ava_label_map(const std::filesystem::path& path);

}  // namespace boresight::detail

// Which keypoints change places in a mirror image. A list of partners has, for each keypoint, the
// one that takes its place, counted from 0.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

/// From "left" and "right" in the names. Empty if the names do not tell.
[[nodiscard]] std::vector<size_t> mirrored_keypoints(const std::vector<std::string>& names);

/// Throws InvalidInput, naming `source`, unless each of `points` is its partner's partner.
void check_partners(std::span<const size_t> partners, size_t points, std::string_view source);

/// The flip_idx of a YOLO dataset's data.yaml; or else by the names of the keypoints, if all
/// classes agree. Otherwise empty.
[[nodiscard]] std::vector<size_t> find_partners(const Table& truth, size_t points);

}  // namespace boresight::detail

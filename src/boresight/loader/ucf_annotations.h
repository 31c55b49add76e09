// The three forms of UCF101-24's and JHMDB-21's annotations.
//
// Each reader fills in an index's annotations and key frames, and its videos' names: CLASS/VIDEO.
#pragma once

#include "boresight/loader/clip_index.h"

namespace boresight::detail {

/// What the annotations say beside their boxes.
struct UcfAnnotations {
  size_t class_count = 0;
  std::map<std::string, int> lengths;      ///< In frames, by video, where it is stated.
  std::map<std::string, ImageSize> sizes;  ///< Likewise.
};

/// YOWO's `list`, which names the files labels/CLASS/VIDEO/00009.txt.
void read_yowo_labels(ClipIndex& index, const std::filesystem::path& list);

/// The index's `tubes_file`, finalAnnots.mat, with UCF101's lists of videos if they are there.
[[nodiscard]] UcfAnnotations read_ucf_tubes(ClipIndex& index);
/// Only the lengths that it states.
[[nodiscard]] std::map<std::string, int> read_ucf_lengths(const ClipIndex& index);

/// CLASS_test_split1.txt, and puppet_mask/CLASS/VIDEO/puppet_mask.mat.
[[nodiscard]] UcfAnnotations read_jhmdb_masks(ClipIndex& index);

/// The number that a file name such as 00009.jpg starts with, or 0.
[[nodiscard]] int frame_number_of(std::string_view name);

/// The files whose names end so, in the root and two folders down, the nearest first.
[[nodiscard]] std::vector<std::filesystem::path> files_ending_in(const ClipIndex& index,
                                                                 std::string_view end);

}  // namespace boresight::detail

// Everything about a clip dataset but its pixels, whatever layout it was read from.
#pragma once

#include <array>
#include <map>

#include "boresight/io/text_rows.h"
#include "boresight/loader/clips.h"

namespace boresight::detail {

/// Frames count from 1. AVA lists six million, so their paths are kept as a pattern.
struct ClipVideo {
  std::string name;
  std::string path_start;  ///< Then the frame's number, padded with zeros,
  size_t digits = 5;
  std::string path_end;                    ///< and then this.
  std::map<int, std::string> other_paths;  ///< Of the frames that break the pattern.
  int last_frame = INT32_MAX;              ///< Later numbers read this one.

  [[nodiscard]] std::string path(int frame) const;
};

struct Actor {
  std::array<double, 4> xyxy;
  std::vector<int> classes;  ///< From 0. Exactly one unless the dataset is multi-label.
};

struct KeyFrame {
  std::string id;
  uint32_t video = 0;
  int frame = 0;
  std::vector<Actor> actors;
  bool listed = true;  ///< False if only `all_frames` made it a key frame.
};

struct ClipIndex {
  std::string name;
  std::filesystem::path root;
  bool training_split = false;
  ClipOptions options;

  bool multi_label = false;
  bool boxes_are_fractions = false;  ///< Otherwise pixels.
  std::vector<ClipVideo> videos;
  std::vector<KeyFrame> keys;
  std::vector<std::string> warnings;

  /// Throws InvalidInput if there is no such sample.
  [[nodiscard]] const KeyFrame& key(size_t index) const;
  /// A row's class, which files count from 1, counted from 0. Errors name the line.
  [[nodiscard]] int class_in(const TextRows& row, size_t field) const;
  /// Unless the options give it: `usual`, or the highest class in use if that is more.
  void settle_class_count(size_t usual);

  [[nodiscard]] static const ClipIndex& of(const ClipDataset& clips) { return *clips.index_; }
};

/// Each fills in an index whose first four members are set.
void read_ucf_layout(ClipIndex& index);
void read_ava_layout(ClipIndex& index);

/// In annotations/ava_v2.2/, or else in annotations/ itself.
[[nodiscard]] std::filesystem::path ava_annotation_file(const ClipIndex& index,
                                                        std::string_view name);

}  // namespace boresight::detail

// A clip dataset, whatever layout it was read from: its videos, key frames and annotations.
#pragma once

#include <map>

#include "boresight/labels/table.h"
#include "boresight/loader/clips.h"
#include "boresight/loader/dataset.h"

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

/// A sample: the frame at which its clip ends.
struct KeyFrame {
  uint32_t image = 0;  ///< In the annotations.
  uint32_t video = 0;
  int frame = 0;
};

class ClipIndex : public Dataset {
 public:
  std::string name;
  std::filesystem::path root;
  bool training_split = false;
  ClipOptions options;

  /// If so, consecutive rows with equal boxes are one person, and a row may have no class.
  bool multi_label = false;
  bool boxes_are_fractions = false;  ///< Otherwise pixels.
  std::vector<ClipVideo> videos;
  std::vector<KeyFrame> keys;
  /// Classes count from 1. The listed images are the key frames, but for those that only
  /// `all_frames` made one.
  Table annotations;
  RowGroups rows;  ///< By image.
  std::vector<std::string> warnings;

  [[nodiscard]] size_t size() const override { return keys.size(); }
  [[nodiscard]] Traits traits() const override;
  [[nodiscard]] Id id(size_t index) const override {
    return annotations.image_ids[key(index).image];
  }
  [[nodiscard]] std::vector<std::unique_ptr<SampleReader>> readers(
      size_t count, const std::atomic<bool>* cancelled) const override;

  /// Throws InvalidInput if there is no such sample.
  [[nodiscard]] const KeyFrame& key(size_t index) const;
  /// Checks the annotations' classes. Unless the options give their count, it becomes `usual`, or
  /// the highest class in use if that is more.
  void settle_class_count(size_t usual);

  [[nodiscard]] static const ClipIndex& of(const ClipDataset& clips) { return *clips.index_; }
  [[nodiscard]] static std::shared_ptr<const Dataset> dataset_of(const ClipDataset& clips) {
    return clips.index_;
  }
};

[[nodiscard]] RowGroups rows_by_image(const Table& table);

/// Each fills in an index whose first four members are set, all but its `rows`.
void read_ucf_layout(ClipIndex& index);
void read_ava_layout(ClipIndex& index);

/// In annotations/ava_v2.2/, or else in annotations/ itself.
[[nodiscard]] std::filesystem::path ava_annotation_file(const ClipIndex& index,
                                                        std::string_view name);

}  // namespace boresight::detail

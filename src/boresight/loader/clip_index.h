// A clip dataset, whatever layout it was read from: its videos, key frames and annotations.
#pragma once

#include "boresight/labels/table.h"
#include "boresight/loader/clip_video.h"
#include "boresight/loader/clips.h"
#include "boresight/loader/dataset.h"

namespace boresight::detail {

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
  RowGroups rows;                    ///< By image.
  std::filesystem::path tubes_file;  ///< finalAnnots.mat, if there is one.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;

  [[nodiscard]] size_t size() const override { return keys.size(); }
  [[nodiscard]] Traits traits() const override;
  [[nodiscard]] Id id(size_t index) const override {
    return annotations.image_ids[key(index).image];
  }
  [[nodiscard]] std::vector<std::unique_ptr<SampleReader>> readers(
      size_t count, const std::atomic<bool>* cancelled) const override;

  /// Throws InvalidInput if there is no such sample.
  [[nodiscard]] const KeyFrame& key(size_t index) const;
  /// Each video's highest key frame, or 0.
  [[nodiscard]] std::vector<int> last_keys() const;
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

/// In annotations/ava_v2.2/, or else in annotations/, ava_v2.2/ or the root.
[[nodiscard]] std::filesystem::path ava_annotation_file(const ClipIndex& index,
                                                        std::string_view name);

}  // namespace boresight::detail

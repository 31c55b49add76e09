// Datasets of video clips for action detection: UCF101-24, JHMDB-21 and AVA.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/image/image.h"
#include "boresight/loader/target.h"

namespace boresight {

namespace detail {
class ClipIndex;
}

struct ClipOptions {
  int clip_length = 16;
  int sampling_rate = 1;  ///< Frames from one of a clip to the next.
  ImageSize size = {224, 224};
  PixelType pixel_type = PixelType::kFloat32;  ///< The values are 0 to 255 either way.
  /// UCF101-24 and JHMDB: every frame of the listed videos is a key frame, as video-mAP needs.
  /// AVA: every annotated second is, where validation otherwise keeps every fourth.
  bool all_frames = false;
  int class_count = 0;  ///< 0 takes it from the dataset.

  /// Whether the options below apply. By default they do on the training split alone.
  std::optional<bool> augment;
  double jitter = 0.2;         ///< Each edge moves by up to this share of the frame. Below 0.5.
  bool mirror = true;          ///< Half of the clips.
  double hue = 0.1;            ///< The largest shift, in turns.
  double saturation = 1.5;     ///< The largest factor, up or down.
  double exposure = 1.5;       ///< Likewise.
  bool random_stride = false;  ///< Doubles the sampling rate for half of the clips.

  /// The folder of video files. By default frames under the root are read, or else videos there.
  std::filesystem::path videos{};
  /// Leaves out, with a warning, video files that are missing or unreadable, or that do not fit
  /// their annotations.
  bool skip_unusable = false;
  int fold = 1;  ///< UCF101-24 and JHMDB: which of the three published splits.
  /// AVA: the second of the film at which each video or folder starts. By default its length tells:
  /// 900 for the usual cut, and 0 for a whole film.
  std::optional<double> first_second{};
  /// AVA: the frames a second of folders. By default 30, which their lengths must bear out.
  std::optional<double> frame_rate{};
};

/// Immutable, so thread-safe and cheap to copy.
class ClipDataset {
 public:
  /// Reads the lists and annotations under `root`, in the dataset's published layout. `name` is
  /// "ucf24", "jhmdb" or "ava"; `split` is "train", or "test" or "val", which mean the same.
  /// Each video file is read through once, and checked against its annotations.
  /// Throws InvalidInput or FileError, naming the file and the line.
  ClipDataset(std::string_view name, const std::filesystem::path& root, std::string_view split,
              const ClipOptions& options = {});

  [[nodiscard]] size_t size() const;
  [[nodiscard]] size_t class_count() const;
  [[nodiscard]] bool is_multi_label() const;
  [[nodiscard]] bool is_training_split() const;
  /// With `augment` and `class_count` filled in.
  [[nodiscard]] const ClipOptions& options() const;
  /// One for each kind of problem in the annotations and the videos.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  /// What was chosen or passed over.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  [[nodiscard]] Id frame_id(size_t index) const;

  /// The size of one clip: RGB as [3, T, H, W].
  [[nodiscard]] size_t clip_bytes() const;
  /// Decodes a clip into `pixels`. Its augmentation depends only on `seed`.
  /// Throws FileError or InvalidInput, naming the file, for a missing or damaged frame.
  ClipTarget read(size_t index, uint64_t seed, void* pixels) const;

 private:
  friend class detail::ClipIndex;
  std::shared_ptr<const detail::ClipIndex> index_;
};

}  // namespace boresight

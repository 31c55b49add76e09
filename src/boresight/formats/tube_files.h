// Action tubes, as frames whose boxes have tracks. A frame's id is "Class_video_00009".
#pragma once

#include <filesystem>
#include <set>

#include "boresight/io/mat.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

struct VideoFrame {
  static constexpr uint32_t kLast = 999'999;

  std::string video;  ///< With _ for each /.
  uint32_t number = 0;

  [[nodiscard]] Id id() const;
  /// From "video_9" or "Class/video/00009", with or without a file's suffix. Else empty.
  [[nodiscard]] static std::optional<VideoFrame> of(std::string_view name);
};

/// The frame's image in `table`, which is added, with its video and number, if it is new.
uint32_t intern_frame(Table& table, const VideoFrame& frame);
/// Likewise, and it is listed.
ImageInfo& list_frame(Table& table, const VideoFrame& frame);

/// Box files that are named after their frames, as in CLASS/VIDEO/00009.txt. `files` are relative
/// to `folder`, and become the table's images in that order.
[[nodiscard]] Table read_frame_files(const std::filesystem::path& folder,
                                     const std::vector<std::string>& files, Side side,
                                     size_t threads);

/// "Class_video" for "Class/video" and "Class/video.avi".
[[nodiscard]] std::string video_key(std::string_view name);

struct TubeReading {
  Side side = Side::kTruth;
  const std::set<std::string>* videos = nullptr;  ///< The keys of those to keep. Null for all.
  bool empty_frames = false;                      ///< Also list the frames that have no box.
};

/// UCF101-24's finalAnnots.mat; or JSON of the form
/// {video: {"frames": N, "tubes": [{"label": C, "score": S, "boxes": [[frame, x1, y1, x2, y2]]}]}},
/// where only detections have scores: one for the tube, or a sixth number in each box.
[[nodiscard]] Table read_tubes(const std::filesystem::path& path, const TubeReading& reading);

[[nodiscard]] Table tubes_from_mat(const MatArray& videos, const std::string& name,
                                   const TubeReading& reading);

}  // namespace boresight::detail

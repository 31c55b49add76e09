// Where predict() puts the annotated pictures and videos, and writing them there.
#pragma once

#include <optional>

#include "boresight/infer/sources.h"
#include "boresight/video/video_writer.h"

namespace boresight::detail {

/// Whether `draw` names the annotated video itself, where it usually names a folder.
[[nodiscard]] bool is_drawn_video(const std::filesystem::path& draw);

/// Any threads may add pictures at once, but frames must be added one after the other, in order.
class DrawnCopies {
 public:
  /// Throws InvalidInput if a copy would replace a source, the ground truth or another copy.
  DrawnCopies(std::filesystem::path draw, std::span<const Source> sources,
              const std::filesystem::path& ground_truth, size_t every, size_t threads);

  void add(const SourceImages::Place& place, const Image& drawn);
  /// Completes the last video.
  void finish();

 private:
  [[nodiscard]] std::filesystem::path path_of(const Source& source) const;

  const std::filesystem::path draw_;
  const bool is_one_video_;
  const size_t every_;
  const size_t threads_;
  const Source* open_ = nullptr;
  std::optional<VideoWriter> writer_;
};

}  // namespace boresight::detail

// Numbered frames, whether they are picture files or a video file's.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "boresight/image/image.h"

namespace boresight::detail {

/// Thread-safe.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  [[nodiscard]] virtual size_t size() const = 0;
  /// For errors: "a/00017.jpg", or "a.mp4: frame 17".
  [[nodiscard]] virtual std::string name(size_t frame) const = 0;
  /// Reuses the memory of `out`. Errors name the file and the frame.
  virtual void read(size_t frame, Image& out) = 0;
  /// If so, reads take turns, and going back costs a seek: read in rising order.
  [[nodiscard]] virtual bool is_sequential() const { return false; }
  /// Frees whatever is held open. A later read opens it again.
  virtual void close() {}
};

/// A folder of frames, or any other `count` pictures.
[[nodiscard]] std::unique_ptr<FrameSource> picture_frames(
    size_t count, std::function<std::filesystem::path(size_t frame)> path_of);

}  // namespace boresight::detail

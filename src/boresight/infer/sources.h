// The images that predict() runs on: pictures, and the frames of videos, numbered in one order.
#pragma once

#include <memory>
#include <span>

#include "boresight/dataset/image_files.h"
#include "boresight/video/video_frames.h"

namespace boresight::detail {

/// A picture or a video.
struct Source {
  ImageFile file;
  bool is_video = false;
  /// Once it is opened. It holds the index of the frames, and is itself never read.
  std::shared_ptr<const VideoFrames> video;
  std::string error;  ///< Of a video that was skipped whole. It then counts as one image.
};

/// The files that `paths` stand for, with ids as predict() says. The folder `except` is left out.
/// What was passed over is added to `notes`.
[[nodiscard]] std::vector<Source> find_sources(std::span<const std::filesystem::path> paths,
                                               const std::filesystem::path& except,
                                               std::vector<std::string>& notes);

/// It holds no file open, and nothing for each frame but the videos' indices.
class SourceImages {
 public:
  struct Place {
    const Source& source;
    size_t frame;  ///< 0 for a picture.
  };

  /// Reads through each video to count its frames, of which every `every`th is taken.
  SourceImages(std::vector<Source> sources, size_t every, const VideoOptions& options,
               std::vector<std::string>& notes);

  [[nodiscard]] size_t size() const { return starts_.back(); }
  [[nodiscard]] size_t frames() const { return frames_; }
  [[nodiscard]] Place operator[](size_t image) const;
  /// The same wherever the list is the same.
  [[nodiscard]] uint64_t fingerprint() const;

  /// For errors.
  [[nodiscard]] std::string name(size_t image) const;
  [[nodiscard]] Id id(size_t image) const;
  /// Lists the image in `table`, with its file, or with its video, frame and time.
  void list(size_t image, ImageSize size, Table& table) const;

 private:
  std::vector<Source> sources_;
  size_t every_;
  std::vector<size_t> starts_ = {0};  // Each source's first image, and then the total.
  size_t frames_ = 0;
};

/// Keeps one video open at a time. Any threads may read pictures at once, but frames must be read
/// one after the other.
class SourceReader {
 public:
  void read(const SourceImages::Place& place, Image& out);

 private:
  const Source* open_ = nullptr;
  std::optional<VideoFrames> frames_;
};

}  // namespace boresight::detail

// Exact random access to a video file's frames.
#pragma once

#include <mutex>

#include "boresight/video/frame_source.h"
#include "boresight/video/video.h"
#include "boresight/video/video_facts.h"

namespace boresight::detail {

struct VideoIndex;
class FrameCursor;

/// Its decoder is opened by the first read, and again in a forked child.
class VideoFrames : public FrameSource {
 public:
  /// As Video's constructor.
  VideoFrames(const std::filesystem::path& path, const VideoOptions& options);
  /// It shares the index, and gets a decoder of its own: one for each thread that reads.
  VideoFrames(const VideoFrames& other);
  VideoFrames& operator=(const VideoFrames&) = delete;
  ~VideoFrames() override;

  [[nodiscard]] const VideoFacts& facts() const;

  [[nodiscard]] size_t size() const override { return facts().times.size(); }
  [[nodiscard]] std::string name(size_t frame) const override;
  void read(size_t frame, Image& out) override;
  [[nodiscard]] bool is_sequential() const override { return true; }
  void close() override;

 private:
  [[nodiscard]] bool reach(size_t frame);
  void drop_cursor();

  size_t threads_;
  std::shared_ptr<const VideoIndex> index_;
  std::mutex turn_;
  std::unique_ptr<FrameCursor> cursor_;
  int process_ = 0;                // That made the cursor.
  size_t damaged_key_ = SIZE_MAX;  // After which no second try helps.
};

}  // namespace boresight::detail

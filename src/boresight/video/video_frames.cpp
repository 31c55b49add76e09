#include "boresight/video/video_frames.h"

#include <unistd.h>

#include <algorithm>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/video/frame_cursor.h"

namespace boresight::detail {

VideoFrames::VideoFrames(const std::filesystem::path& path, const VideoOptions& options)
    : threads_(thread_count(options.threads)),
      index_(index_video(path, threads_, options.skip_unreadable)) {}

VideoFrames::VideoFrames(const VideoFrames& other)
    : FrameSource(other), threads_(other.threads_), index_(other.index_) {}

VideoFrames::~VideoFrames() { drop_cursor(); }

const VideoFacts& VideoFrames::facts() const { return *index_; }

std::string VideoFrames::name(size_t frame) const {
  return str("{}: frame {}", printable(index_->path.native()), frame);
}

void VideoFrames::drop_cursor() {
  // Closing the decoder in a forked child would wait for threads that only the parent has.
  if (process_ != getpid()) [[maybe_unused]]
    const FrameCursor* const abandoned = cursor_.release();
  cursor_.reset();
  process_ = getpid();
  damaged_key_ = SIZE_MAX;
}

void VideoFrames::close() {
  const std::scoped_lock lock(turn_);
  drop_cursor();
}

bool VideoFrames::reach(size_t frame) {
  const size_t key = std::ranges::upper_bound(index_->keys, frame, {}, &VideoIndex::Key::frame) -
                     index_->keys.begin() - 1;
  if (process_ != getpid()) drop_cursor();
  if (!cursor_) cursor_ = std::make_unique<FrameCursor>(*index_, threads_);
  if (!cursor_->leads_to(frame, key)) {
    cursor_->start_at(key);
    damaged_key_ = SIZE_MAX;
  }
  if (cursor_->reach(frame, key)) return true;
  if (key == damaged_key_) return false;
  // Only a decoder with one thread tells which packet is at fault. And a packet that the file calls
  // a key frame may still need those before it.
  cursor_ = std::make_unique<FrameCursor>(*index_, 1);
  for (size_t back = 0;; back = std::min(2 * back + 1, key)) {
    cursor_->start_at(key - back);
    if (cursor_->reach(frame, key)) return true;
    if (cursor_->has_decoded() || back == key) break;
  }
  damaged_key_ = key;
  return false;
}

void VideoFrames::read(size_t frame, Image& out) {
  if (frame >= size())
    fail("{} is past the end, as the video has {}", name(frame), counted(size(), "frame"));
  const std::scoped_lock lock(turn_);
  try {
    if (reach(frame)) return cursor_->convert(out);
  } catch (...) {
    drop_cursor();  // An interrupt may have stopped it anywhere.
    throw;
  }
  fail("{}, at {:.2f} s, cannot be decoded: {}. Replace the file with a sound copy.", name(frame),
       index_->times[frame], cursor_->problem());
}

}  // namespace boresight::detail

#include "boresight/video/video.h"

#include "boresight/video/video_frames.h"

namespace boresight {

Video::Video(const std::filesystem::path& path, const VideoOptions& options)
    : frames_(std::make_unique<detail::VideoFrames>(path, options)) {}

Video::Video(const Video& other) : frames_(std::make_unique<detail::VideoFrames>(*other.frames_)) {}

Video& Video::operator=(const Video& other) {
  if (this != &other) frames_ = std::make_unique<detail::VideoFrames>(*other.frames_);
  return *this;
}

Video::~Video() = default;

const std::filesystem::path& Video::path() const { return frames_->facts().path; }
size_t Video::size() const { return frames_->size(); }
ImageSize Video::frame_size() const { return frames_->facts().size; }
std::span<const double> Video::times() const { return frames_->facts().times; }
double Video::frame_rate() const { return frames_->facts().frame_rate; }
const std::vector<std::string>& Video::notes() const { return frames_->facts().notes; }

Image Video::operator[](size_t frame) const {
  Image image;
  read(frame, image);
  return image;
}

void Video::read(size_t frame, Image& out) const { frames_->read(frame, out); }
void Video::close() const { frames_->close(); }

Video::Iterator Video::begin() const { return {*this, 0}; }
Video::Iterator Video::end() const { return {*this, size()}; }

}  // namespace boresight

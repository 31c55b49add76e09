#include "boresight/video/frame_source.h"

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"

namespace boresight::detail {
namespace {

class PictureFrames : public FrameSource {
 public:
  PictureFrames(size_t count, std::function<std::filesystem::path(size_t)> path_of)
      : count_(count), path_of_(std::move(path_of)) {}

  [[nodiscard]] size_t size() const override { return count_; }
  [[nodiscard]] std::string name(size_t frame) const override {
    return printable(path_of_(frame).native());
  }
  void read(size_t frame, Image& out) override {
    const std::filesystem::path path = path_of_(frame);
    decode_into(read_file(path), path.native(), out);
  }

 private:
  size_t count_;
  std::function<std::filesystem::path(size_t)> path_of_;
};

}  // namespace

std::unique_ptr<FrameSource> picture_frames(size_t count,
                                            std::function<std::filesystem::path(size_t)> path_of) {
  return std::make_unique<PictureFrames>(count, std::move(path_of));
}

}  // namespace boresight::detail

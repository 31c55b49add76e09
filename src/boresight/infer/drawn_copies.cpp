#include "boresight/infer/drawn_copies.h"

#include <map>

#include "boresight/core/file.h"
#include "boresight/core/input_guard.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/io/file_names.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {

bool is_drawn_video(const std::filesystem::path& draw) {
  std::error_code absent;
  return has_video_suffix(draw) && !is_directory(draw, absent);
}

DrawnCopies::DrawnCopies(std::filesystem::path draw, std::span<const Source> sources,
                         const std::filesystem::path& ground_truth, size_t every, size_t threads)
    : draw_(std::move(draw)),
      is_one_video_(is_drawn_video(draw_)),
      every_(every),
      threads_(threads) {
  const std::string shown = printable(draw_.native());
  if (is_one_video_ && (sources.size() != 1 || !sources[0].is_video))
    fail("{}: unless the only source is a video, `draw` takes a folder", shown);
  if (is_one_video_ && lower_case(draw_.extension()) != ".mp4")
    fail("{}: annotated videos are MP4; end the name in .mp4, or name a folder", shown);
  InputGuard inputs{ground_truth};
  for (const Source& source : sources) inputs.add(source.file.path);
  std::map<std::filesystem::path, const Source*> videos;
  for (const Source& source : sources) {
    const std::filesystem::path copy = path_of(source);
    inputs.check(copy);
    if (!source.is_video) continue;
    if (const auto [other, is_new] = videos.try_emplace(copy, &source); !is_new) {
      fail("{}: two videos would be drawn to this file, {} and {}; rename one",
           printable(copy.native()), quote(other->second->file.path.native()),
           quote(source.file.path.native()));
    }
  }
}

// We write PNG, JPEG and MP4, so a file of another kind gets a second suffix.
std::filesystem::path DrawnCopies::path_of(const Source& source) const {
  if (is_one_video_) return draw_;
  const std::filesystem::path& name = source.file.name;
  const std::string suffix = lower_case(name.extension());
  if (source.is_video) return draw_ / (name.native() + (suffix == ".mp4" ? "" : ".mp4"));
  const bool kept = suffix == ".png" || suffix == ".jpg" || suffix == ".jpeg";
  return draw_ / (name.native() + (kept ? "" : ".jpg"));
}

void DrawnCopies::add(const SourceImages::Place& place, const Image& drawn) {
  const Source& source = place.source;
  if (!source.is_video) {
    const bool png = lower_case(source.file.name.extension()) == ".png";
    return write_file(path_of(source), png ? encode_png(drawn) : encode_jpeg(drawn));
  }
  const VideoFacts& video = source.video->facts();
  if (std::exchange(open_, &source) != &source) {
    finish();
    const double rate = video.frame_rate / static_cast<double>(every_);
    writer_.emplace(path_of(source),
                    VideoWriter::Options{video.size, rate, video.pixel_aspect, threads_});
  }
  writer_->add(drawn, video.times[place.frame]);
}

void DrawnCopies::finish() {
  if (writer_) writer_->finish();
  writer_.reset();
}

}  // namespace boresight::detail

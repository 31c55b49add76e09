#include "boresight/protocols/video_protocol.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/box_files.h"
#include "boresight/formats/text_folder.h"
#include "boresight/protocols/common.h"

namespace boresight::detail {
namespace {

std::set<std::string> videos_in(const Table& table) {
  std::set<std::string> videos;
  std::string last;
  for (const Id& id : table.image_ids.ids()) {
    const std::optional<VideoFrame> frame = VideoFrame::of(id.str());
    if (frame && frame->video != last) videos.insert(last = frame->video);
  }
  return videos;
}

std::vector<std::string> videos_missing(const std::set<std::string>& wanted,
                                        const std::set<std::string>& present) {
  std::vector<std::string> missing;
  std::set_difference(wanted.begin(), wanted.end(), present.begin(), present.end(),
                      std::back_inserter(missing));
  return missing;
}

}  // namespace

SettingSpec videos_setting() {
  return {"videos", SettingSpec::kPath, "Score only the videos in this list, one on each line"};
}

VideoProtocol::VideoProtocol(const Settings& settings, Frames frames)
    : frames_(frames), list_path_(setting<std::string>(settings, "videos")) {}

const std::set<std::string>* VideoProtocol::chosen() const {
  if (list_path_.empty()) return nullptr;
  if (!chosen_) {
    const std::vector<std::string> names = read_name_list(list_path_);
    chosen_.emplace();
    for (const std::string& name : names) chosen_->insert(video_key(name));
  }
  return &*chosen_;
}

Table VideoProtocol::read(const std::filesystem::path& path, Side side, size_t threads) const {
  if (std::error_code ignored; !is_directory(path, ignored))
    return read_tubes(path, {side, chosen(), frames_ == Frames::kTubes || side != Side::kTruth});
  const std::vector<std::string> files = list_files(path, ".txt", 2);
  if (files.empty()) {
    fail("{}: there are no .txt files; give the folder that has one for each frame",
         printable(path.native()));
  }
  return read_box_files(path, files, side, threads, [](std::string_view file) {
    file = without_gzip(file);
    const std::optional<VideoFrame> frame = VideoFrame::of(file);
    return frame ? frame->id() : Id(std::string(file.substr(0, file.size() - 4)));
  });
}

Table VideoProtocol::read_truth(const std::filesystem::path& path, size_t threads) const {
  return read(path, Side::kTruth, threads);
}

Table VideoProtocol::read_detections(const std::filesystem::path& path, const Truth& /*truth*/,
                                     size_t threads) const {
  Table found = read(path, Side::kDetections, threads);
  if (const auto missing = videos_missing(known_, videos_in(found)); !missing.empty()) {
    found.warnings.push_back(
        str("{} has nothing for {} of the ground truth's {}, such as {}, which count as missed. To "
            "score one split, list its videos with --videos.",
            found.source, missing.size(), counted(known_.size(), "video"), quote(missing[0])));
  }
  return found;
}

void VideoProtocol::respell(Table& table) const {
  const std::set<std::string>* const wanted = chosen();
  table.rename_images([&](const Id& id) -> std::optional<Id> {
    const std::optional<VideoFrame> frame = VideoFrame::of(id.str());
    if (!frame && (wanted != nullptr || frames_ == Frames::kTubes)) {
      fail("{}: {} does not name a video and a frame; write it as in \"Class_video_00009\"",
           table.source, show(id));
    }
    if (!frame) return id;
    if (wanted != nullptr && !wanted->contains(frame->video)) return std::nullopt;
    Id usual = frame->id();
    if (annotated_.size() > 0 && annotated_.find(usual) == kNone && knows_video(frame->video))
      return std::nullopt;
    return usual;
  });
}

void VideoProtocol::prepare_truth(Table& truth) {
  respell(truth);
  known_ = videos_in(truth);
  if (frames_ == Frames::kAnnotated) annotated_ = truth.image_ids;
  if (chosen() == nullptr) return;
  const std::vector<std::string> missing = videos_missing(*chosen(), known_);
  if (missing.empty()) return;
  const std::string problem =
      str("{}: {} of its {} are not in {}, such as {}", printable(list_path_), missing.size(),
          counted(chosen()->size(), "video"), truth.source, quote(missing[0]));
  if (known_.empty()) fail("{}; write each as Class/video", problem);
  truth.warnings.push_back(problem + ".");
}

void VideoProtocol::prepare_detections(Table& found) const { respell(found); }

std::vector<std::string> VideoProtocol::check(const Truth& truth) const {
  return check_pixels(truth);
}

Id VideoProtocol::video_of(const Id& image) const {
  const std::optional<VideoFrame> frame = VideoFrame::of(image.str());
  return frame ? frame->video : image;
}

}  // namespace boresight::detail

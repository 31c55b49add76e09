#include "boresight/protocols/video_protocol.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/formats/box_files.h"
#include "boresight/io/file_names.h"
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
    if (names[0] == "name") chosen_->erase("name");  // The header of MOTChallenge's seqmaps.
  }
  return &*chosen_;
}

Table VideoProtocol::read(const std::filesystem::path& path, const Table* truth,
                          size_t threads) const {
  const Side side = truth == nullptr ? Side::kTruth : Side::kDetections;
  if (std::error_code ignored; !is_directory(path, ignored))
    return read_tubes(path, {side, chosen(), frames_ == Frames::kTubes || side != Side::kTruth});
  const std::vector<std::string> files = list_files(path, ".txt", 2);
  if (files.empty()) {
    fail("{}: there are no .txt files; give the folder that has one for each frame",
         printable(path.native()));
  }
  return read_frame_files(path, files, side, threads);
}

Table VideoProtocol::read_truth(const std::filesystem::path& path, size_t threads) const {
  return read(path, nullptr, threads);
}

Table VideoProtocol::read_detections(const std::filesystem::path& path, const Truth& truth,
                                     size_t threads) const {
  Table found = read(path, &truth.table, threads);
  if (const auto missing = videos_missing(known_, videos_in(found)); !missing.empty()) {
    found.warnings.push_back(
        str("{} has nothing for {} of the ground truth's {}, such as {}, which count as missed. To "
            "score one split, list its videos in `videos`.",
            found.source, missing.size(), counted(known_.size(), "video"), quote(missing[0])));
  }
  return found;
}

void VideoProtocol::find_aliases(const Table& truth) {
  std::map<Id, Id> owners;
  for (size_t i = 0; i < truth.images.size(); ++i) {
    const ImageInfo& image = truth.images[i];
    const Id& id = truth.image_ids[i];
    if (image.video.empty()) continue;
    if (!(image.frame >= 0 && image.frame <= VideoFrame::kLast) ||
        image.frame != std::floor(image.frame)) {
      fail("{}: the frame of image {} is {}; give a whole number from 0 to {}", truth.source,
           show(id), image.frame, VideoFrame::kLast);
    }
    const Id usual = VideoFrame{video_key(image.video), static_cast<uint32_t>(image.frame)}.id();
    if (usual == id) continue;
    const auto [owner, is_new] = owners.emplace(usual, id);
    if (!is_new || truth.image_ids.find(usual) != kNone) {
      fail("{}: the images {} and {} are both frame {} of {}; number a video's frames apart",
           truth.source, show(is_new ? usual : owner->second), show(id), image.frame,
           quote(image.video));
    }
    aliases_.emplace(id, usual);
  }
}

void VideoProtocol::respell(Table& table) const {
  const std::set<std::string>* const wanted = chosen();
  table.rename_images([&](const Id& id) -> std::optional<Id> {
    const auto alias = aliases_.find(id);
    const auto frame = VideoFrame::of((alias == aliases_.end() ? id : alias->second).str());
    if (!frame && (wanted != nullptr || frames_ == Frames::kTubes)) {
      fail(
          "{}: {} does not name a video and a frame; write it as in \"video_00009\", or give the "
          "ground truth's images a video and a frame",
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
  if (frames_ == Frames::kTubes) find_aliases(truth);
  respell(truth);
  for (size_t i = 0; frames_ == Frames::kTubes && i < truth.images.size(); ++i)
    intern_frame(truth, *VideoFrame::of(truth.image_ids[i].str()));
  known_ = videos_in(truth);
  if (frames_ == Frames::kAnnotated) annotated_ = truth.image_ids;
  if (chosen() == nullptr) return;
  const std::vector<std::string> missing = videos_missing(*chosen(), known_);
  if (missing.empty()) return;
  const std::string problem =
      str("{}: {} of its {} are not in {}, such as {}", printable(list_path_), missing.size(),
          counted(chosen()->size(), "video"), truth.source, quote(missing[0]));
  if (known_.empty()) fail("{}; name each as the ground truth does, such as Class/video", problem);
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

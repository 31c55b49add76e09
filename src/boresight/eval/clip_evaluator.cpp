#include "boresight/loader/clip_evaluator.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/tube_files.h"
#include "boresight/loader/clip_index.h"

namespace boresight {
namespace detail {
namespace {

// Without `every_frame`, only the key frames that the dataset's own list has.
Table truth_from_keys(const ClipIndex& index, bool every_frame) {
  Table truth = index.annotations;
  truth.source = printable(index.root.native());
  if (every_frame) {
    for (const KeyFrame& key : index.keys) truth.images[key.image].listed = true;
  }
  const Table& all = index.annotations;
  std::vector<bool> listed;
  for (const ImageInfo& image : truth.images) listed.push_back(image.listed);
  truth.rename_images([&](const Id& id) {
    return listed[all.image_ids.find(id)] ? std::optional(id) : std::nullopt;
  });
  const std::vector<bool> used = truth.categories_in_use();
  truth.rename_categories([&](const Id& id) {
    return used[all.category_ids.find(id)] && id != kClassless ? std::optional(id) : std::nullopt;
  });
  return truth;
}

// Label files do not say which box is whose, so they make tubes only of lone actors.
Table tubes_from_keys(const ClipIndex& index, const std::filesystem::path& wanted) {
  for (const KeyFrame& key : index.keys) {
    std::set<uint32_t> classes;
    for (const uint32_t row : index.rows[key.image]) {
      if (classes.insert(index.annotations.category[row]).second) continue;
      fail(
          "the frame {} has several actors of one class, so its labels cannot be joined into "
          "tubes. Put the dataset's tubes in {}",
          show(index.annotations.image_ids[key.image]), printable(wanted.native()));
    }
  }
  return truth_from_keys(index, true);
}

Table tubes_of(const ClipIndex& index) {
  const std::filesystem::path& file = index.tubes_file;
  if (file.empty()) return tubes_from_keys(index, index.root / "splitfiles" / "finalAnnots.mat");
  std::set<std::string> videos;
  for (const ClipVideo& video : index.videos) videos.insert(video_key(video.name));
  Table truth = read_tubes(file, {Side::kTruth, &videos});
  for (const ImageInfo& frame : truth.images) videos.erase(frame.video);
  if (!videos.empty()) {
    truth.warnings.push_back(str("{} has no tube for {}, such as {}.", printable(file.native()),
                                 counted(videos.size(), "video"), quote(*videos.begin())));
  }
  for (size_t key = 0; key < index.size(); ++key) truth.list_image(index.id(key));
  return truth;
}

Table truth_for(const ClipIndex& index, const std::string& protocol, const Settings& settings) {
  if (index.multi_label ? protocol != "ava" && protocol != "ava-slowfast"
                        : protocol != "frames" && protocol != "frames-act" && protocol != "tubes") {
    fail("{} is not scored by the protocol {}. Choose from: {}", index.name, quote(protocol),
         index.multi_label ? "ava-slowfast, ava" : "frames, frames-act, tubes");
  }
  const auto flag = settings.find("all_frames");
  const bool every_frame = protocol == "tubes" || protocol == "frames-act" ||
                           (flag != settings.end() && flag->second != Setting(false));
  if (every_frame && !index.options.all_frames) {
    fail("this evaluation needs detections on every frame; make the dataset with all_frames set");
  }
  return protocol == "tubes" ? tubes_of(index) : truth_from_keys(index, every_frame);
}

}  // namespace
}  // namespace detail

Evaluator evaluator_for(const ClipDataset& clips, Settings settings, int threads) {
  const detail::ClipIndex& index = detail::ClipIndex::of(clips);
  const Setting& protocol =
      settings.try_emplace("protocol", index.multi_label ? "ava-slowfast" : "frames").first->second;
  const auto* const name = std::get_if<std::string>(&protocol.value);
  detail::Table truth = detail::truth_for(index, name != nullptr ? *name : "", settings);
  if (index.multi_label) {
    const auto map = ava_annotation_file(index, "ava_action_list_v2.2_for_activitynet_2019.pbtxt");
    if (std::error_code absent; exists(map, absent))
      settings.try_emplace("label_map", map.native());
  }
  return Evaluator(std::move(truth).into_truth(), settings, threads);
}

}  // namespace boresight

// AVA v2.2 as PySlowFast and YOWOv2 lay it out: frames/, frame_lists/ and annotations/.
#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/ava.h"
#include "boresight/loader/clip_index.h"

namespace boresight::detail {
namespace {

constexpr int kFirstSecond = 900;
constexpr int kFramesPerSecond = 30;
constexpr size_t kActions = 80;

using VideoNumbers = std::map<std::string, uint32_t, std::less<>>;

// The pattern is the first path's last run of digits.
ClipVideo video_like(std::string_view name, const std::string& first_path) {
  const size_t end = first_path.find_last_of("0123456789") + 1;
  const size_t start = end == 0 ? 0 : first_path.find_last_not_of("0123456789", end - 1) + 1;
  return {
      std::string(name), first_path.substr(0, start), end - start, first_path.substr(end), {}, 0};
}

VideoNumbers read_frame_list(ClipIndex& index, const std::filesystem::path& list) {
  const std::string folder = (index.root / "frames" / "").native();
  VideoNumbers numbers;
  ClipVideo* video = nullptr;
  std::string path;
  const std::string text = read_text(list);
  TextRows row(text, list.native(), TextRows::kSpaces);
  for (bool is_first = true; row.next(); is_first = false) {
    row.require(4, 5, "video video_number frame_number path labels");
    if (is_first && !row.is_number(2)) continue;
    path.assign(row[3].starts_with('/') ? "" : folder).append(row[3]);
    if (video == nullptr || video->name != row[0]) {
      const auto [entry, is_new] = numbers.emplace(row[0], numbers.size());
      if (is_new) index.videos.push_back(video_like(row[0], path));
      video = &index.videos[entry->second];
    }
    const int frame = ++video->last_frame;
    if (video->path(frame) != path) video->other_paths[frame] = path;
  }
  // The reference counts from 0 when it clamps and from 1 when it reads.
  for (ClipVideo& each : index.videos) each.last_frame = std::max(each.last_frame - 1, 1);
  return numbers;
}

int second_in(const TextRows& row) {
  const int64_t second = row.integer(1, "the timestamp");
  if (second < kFirstSecond || second > 1'000'000) {
    row.refuse(str("the timestamp is {}, but AVA's are seconds from {} on", second, kFirstSecond));
  }
  return static_cast<int>(second);
}

void add_ava_row(const ClipIndex& index, const TextRows& row, std::vector<Actor>& actors) {
  const std::array xyxy = {row.number(2, "x1"), row.number(3, "y1"), row.number(4, "x2"),
                           row.number(5, "y2")};
  if (std::ranges::max(xyxy) > 2) {
    row.refuse(str("the box reaches {}, but AVA's are fractions of the frame; divide by its size",
                   std::ranges::max(xyxy)));
  }
  auto actor = std::ranges::find(actors, xyxy, &Actor::xyxy);
  if (actor == actors.end()) actor = actors.insert(actor, {xyxy});
  if (row.size() > 6 && !row[6].empty()) actor->classes.push_back(index.class_in(row, 6));
}

}  // namespace

std::filesystem::path ava_annotation_file(const ClipIndex& index, std::string_view name) {
  const std::filesystem::path folder = index.root / "annotations";
  std::error_code absent;
  const bool flat = !exists(folder / "ava_v2.2", absent) && exists(folder / name, absent);
  return flat ? folder / name : folder / "ava_v2.2" / name;
}

void read_ava_layout(ClipIndex& index) {
  index.multi_label = index.boxes_are_fractions = true;
  const std::string_view split = index.training_split ? "train" : "val";
  const std::filesystem::path list = index.root / "frame_lists" / str("{}.csv", split);
  const VideoNumbers numbers = read_frame_list(index, list);
  const std::vector<Id> excluded = read_ava_exclusions(
      ava_annotation_file(index, str("ava_{}_excluded_timestamps_v2.2.csv", split)));
  const int every = index.training_split || index.options.all_frames ? 1 : 4;

  std::map<std::pair<uint32_t, int>, std::vector<Actor>> actors;
  const auto annotations = ava_annotation_file(index, str("ava_{}_v2.2.csv", split));
  const std::string text = read_text(annotations);
  TextRows row(text, annotations.native(), TextRows::kCommas);
  for (row.skip_header("video timestamp x1 y1 x2 y2 action", 2); row.next();) {
    if (row.size() == 2) continue;  // Declares a frame without people.
    row.require(6, 8, "video,timestamp,x1,y1,x2,y2,action,person");
    const int second = second_in(row);
    if (second % every != 0) continue;
    const auto video = numbers.find(row[0]);
    if (video == numbers.end()) {
      row.refuse(str("the video {} is not in {}; list its frames there, or remove its rows",
                     quote(row[0]), printable(list.native())));
    }
    add_ava_row(index, row, actors[{video->second, second}]);
  }
  std::vector<std::string> late;
  for (auto& [place, people] : actors) {
    const auto [video, second] = place;
    const int frame = (second - kFirstSecond) * kFramesPerSecond;
    const Id id = AvaFrame{index.videos[video].name, static_cast<double>(second)}.id();
    if (std::ranges::find(excluded, id) != excluded.end()) continue;
    index.keys.push_back({id.str(), video, frame, std::move(people)});
    if (frame > index.videos[video].last_frame + 1) late.push_back(index.keys.back().id);
  }
  if (index.keys.empty()) {
    fail("{}: no key frame is left{}", printable(annotations.native()),
         every == 1 ? ""
                    : ". Validation keeps the seconds divisible by 4, unless all_frames is set");
  }
  if (!late.empty()) {
    index.warnings.push_back(
        str("{}: the video ends before {}, such as {}, so its last frames stand in. Extract 30 "
            "frames a second, from second 900.",
            printable(list.native()), counted(late.size(), "key frame"), quote(late[0])));
  }
  index.settle_class_count(kActions);
}

}  // namespace boresight::detail

// AVA v2.2 as PySlowFast and YOWOv2 lay it out: frames/, frame_lists/ and annotations/.
#include <algorithm>
#include <cmath>
#include <set>

#include "boresight/core/text.h"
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
  TextRows row(list, ' ');
  for (bool is_first = true; row.next(); is_first = false) {
    if (row.size() != 4 && row.size() != 5) {
      fail(
          "{}: found {}, where 5 belong, with spaces between: video, its number, frame, path, "
          "labels",
          row.where(), counted(row.size(), "field"));
    }
    if (is_first && row[2].find_first_not_of("0123456789") != std::string_view::npos) continue;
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
  const double second = row.number(1, "the timestamp");
  if (second < kFirstSecond || second > 1e6 || second != std::trunc(second)) {
    fail("{}: the timestamp is {}, but AVA's are whole seconds from {} on", row.where(), second,
         kFirstSecond);
  }
  return static_cast<int>(second);
}

std::set<std::pair<std::string, int>> read_exclusions(const std::filesystem::path& path) {
  std::set<std::pair<std::string, int>> excluded;
  for (TextRows row(path, ','); row.next();) {
    if (row.size() != 2) {
      fail("{}: found {}, where 2 belong: video,timestamp", row.where(),
           counted(row.size(), "field"));
    }
    excluded.emplace(row[0], second_in(row));
  }
  return excluded;
}

void add_ava_row(const ClipIndex& index, const TextRows& row, std::vector<Actor>& actors) {
  const std::array xyxy = {row.number(2, "x1"), row.number(3, "y1"), row.number(4, "x2"),
                           row.number(5, "y2")};
  if (std::ranges::max(xyxy) > 2) {
    fail("{}: the box reaches {}, but AVA's are fractions of the frame. Divide by its size.",
         row.where(), std::ranges::max(xyxy));
  }
  auto actor = std::ranges::find(actors, xyxy, &Actor::xyxy);
  if (actor == actors.end()) actor = actors.insert(actor, {xyxy});
  if (!row[6].empty()) actor->classes.push_back(index.class_in(row, 6));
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
  const auto excluded = read_exclusions(
      ava_annotation_file(index, str("ava_{}_excluded_timestamps_v2.2.csv", split)));
  const int every = index.training_split || index.options.all_frames ? 1 : 4;

  std::map<std::pair<uint32_t, int>, std::vector<Actor>> actors;
  const auto annotations = ava_annotation_file(index, str("ava_{}_v2.2.csv", split));
  for (TextRows row(annotations, ','); row.next();) {
    if (row.size() == 2) continue;  // Declares a frame without people.
    if (row.size() != 7 && row.size() != 8) {
      fail("{}: found {}, where 8 belong: video,timestamp,x1,y1,x2,y2,action,person", row.where(),
           counted(row.size(), "field"));
    }
    const int second = second_in(row);
    if (second % every != 0 || excluded.contains({std::string(row[0]), second})) continue;
    const auto video = numbers.find(row[0]);
    if (video == numbers.end()) {
      fail("{}: the video {} is not in {}. List its frames there, or remove its rows.", row.where(),
           quote(row[0]), printable(list.native()));
    }
    add_ava_row(index, row, actors[{video->second, second}]);
  }
  if (actors.empty()) {
    fail("{}: no key frame is left{}", printable(annotations.native()),
         every == 1 ? ""
                    : ". Validation keeps the seconds divisible by 4, unless all_frames is set");
  }

  std::vector<std::string> late;
  for (auto& [place, people] : actors) {
    const auto [video, second] = place;
    const int frame = (second - kFirstSecond) * kFramesPerSecond;
    index.keys.push_back(
        {str("{},{:04}", index.videos[video].name, second), video, frame, std::move(people)});
    if (frame > index.videos[video].last_frame + 1) late.push_back(index.keys.back().id);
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

// AVA v2.2 as PySlowFast and YOWOv2 lay it out: frames/, frame_lists/ and annotations/.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/formats/ava.h"
#include "boresight/io/text_rows.h"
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

// Appends one frame's rows with each person's together. A person is known by their box.
void gather_people(const Table& table, std::span<const uint32_t> rows, std::vector<uint32_t>& out) {
  std::map<std::array<double, 4>, uint32_t> first_rows;
  std::vector<std::pair<uint32_t, uint32_t>> order;
  for (const uint32_t row : rows) {
    if (const double most = std::ranges::max(table.box[row]); most > 2) {
      fail("{}: the box reaches {}, but AVA's are fractions of the frame; divide by its size",
           table.where(row), most);
    }
    order.emplace_back(first_rows.try_emplace(table.box[row], row).first->second, row);
  }
  std::ranges::sort(order);
  for (const auto& entry : order) out.push_back(entry.second);
}

// The frames with people, at `every` seconds, in order of video and time.
std::vector<KeyFrame> annotated_frames(const Table& table, const RowGroups& rows, int every,
                                       const VideoNumbers& numbers,
                                       const std::filesystem::path& list) {
  std::vector<KeyFrame> keys;
  for (uint32_t image = 0; image < table.images.size(); ++image) {
    const ImageInfo& info = table.images[image];
    if (rows[image].empty()) continue;
    if (info.frame < kFirstSecond || info.frame > 1'000'000) {
      fail("{}: the timestamp is {}, but AVA's are seconds from {} on", table.where(rows[image][0]),
           info.frame, kFirstSecond);
    }
    if (every > 1 && std::fmod(info.frame, every) != 0) continue;
    const auto video = numbers.find(info.video);
    if (video == numbers.end()) {
      fail("{}: the video {} is not in {}; list its frames there, or remove its rows",
           table.where(rows[image][0]), quote(info.video), printable(list.native()));
    }
    keys.push_back({image, video->second,
                    static_cast<int>(std::lround((info.frame - kFirstSecond) * kFramesPerSecond))});
  }
  std::ranges::stable_sort(keys, {},
                           [](const KeyFrame& key) { return std::pair(key.video, key.frame); });
  return keys;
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
  IdIndex excluded;
  for (const Id& id : read_ava_exclusions(
           ava_annotation_file(index, str("ava_{}_excluded_timestamps_v2.2.csv", split))))
    excluded.intern(id);
  const int every = index.training_split || index.options.all_frames ? 1 : 4;
  const auto annotations = ava_annotation_file(index, str("ava_{}_v2.2.csv", split));
  const Table all = read_ava_csv(annotations, Side::kTruth);
  const RowGroups rows = rows_by_image(all);

  std::vector<uint32_t> kept_rows;
  std::vector<std::string> late;
  for (const KeyFrame& key : annotated_frames(all, rows, every, numbers, list)) {
    const Id& id = all.image_ids[key.image];
    if (excluded.find(id) != kNone) continue;
    index.keys.push_back(key);
    gather_people(all, rows[key.image], kept_rows);
    if (key.frame > index.videos[key.video].last_frame + 1) late.push_back(id.str());
  }
  index.annotations = all.gather(kept_rows);
  index.annotations.score.clear();  // Those are people's ids.
  for (ImageInfo& image : index.annotations.images) image.listed = false;
  for (const KeyFrame& key : index.keys) index.annotations.images[key.image].listed = true;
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

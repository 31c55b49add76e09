// AVA v2.2: its CSV files, with video files or with PySlowFast's frames/ and frame_lists/.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/formats/ava.h"
#include "boresight/io/text_rows.h"
#include "boresight/loader/ava_clock.h"

namespace boresight::detail {
namespace {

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
    const int frame = ++video->pictures;
    if (video->path(frame) != path) video->other_paths[frame] = path;
  }
  return numbers;
}

VideoNumbers name_annotated_videos(ClipIndex& index, const Table& table, const RowGroups& rows) {
  VideoNumbers numbers;
  for (uint32_t image = 0; image < table.images.size(); ++image) {
    const std::string& name = table.images[image].video;
    if (!rows[image].empty() && numbers.emplace(name, numbers.size()).second)
      index.videos.push_back({name});
  }
  return numbers;
}

void fit_ava_folders(ClipIndex& index, const std::filesystem::path& list) {
  VideoFindings findings;
  const std::vector<int> last_keys = index.last_keys();
  for (size_t v = 0; v < index.videos.size(); ++v) {
    if (last_keys[v] == 0) continue;
    const VideoFit fit = fit_ava_folder(index.videos[v], index.options);
    const std::string name =
        str("{}: the video {}", printable(list.native()), quote(index.videos[v].name));
    if (!fit.refusal.empty()) fail("{}: {}.", name, fit.refusal);
    if (!fit.warning.empty() && last_keys[v] <= index.videos[v].length)
      findings.add(index.warnings, "warning", str("{}: {}.", name, fit.warning));
    if (!fit.note.empty()) findings.add(index.notes, fit.note, str("{}: {}.", name, fit.note));
  }
  const auto is_late = [&](const KeyFrame& key) {
    return key.frame > index.videos[key.video].length;
  };
  if (const size_t late = std::ranges::count_if(index.keys, is_late); late > 0) {
    const uint32_t first = std::ranges::find_if(index.keys, is_late)->image;
    index.warnings.push_back(
        str("{}: the video ends before {}, such as {}, and reading those is an error. Extract 30 "
            "frames a second from second 900, or give `frame_rate` and `first_second`.",
            printable(list.native()), counted(late, "key frame"),
            show(index.annotations.image_ids[first])));
  }
}

void attach_ava_files(ClipIndex& index, const std::vector<std::filesystem::path>& files) {
  if (index.options.frame_rate)
    fail(
        "`frame_rate` is for folders of frames; leave it out, as video files give their own times");
  const std::vector<int> last_keys = index.last_keys();
  attach_video_files(index, files, [&](uint32_t v, const VideoFacts& facts) {
    return fit_ava_file(index.videos[v], facts, last_keys[v], index.options);
  });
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
    if (info.frame < kAvaFirstSecond || info.frame > 1'000'000) {
      fail("{}: the timestamp is {}, but AVA's are seconds from {} on", table.where(rows[image][0]),
           info.frame, kAvaFirstSecond);
    }
    if (every > 1 && std::fmod(info.frame, every) != 0) continue;
    const auto video = numbers.find(info.video);
    if (video == numbers.end()) {
      fail("{}: the video {} is not in {}; list its frames there, or remove its rows",
           table.where(rows[image][0]), quote(info.video), printable(list.native()));
    }
    keys.push_back(
        {image, video->second,
         static_cast<int>(std::lround((info.frame - kAvaFirstSecond) * kAvaFramesPerSecond))});
  }
  std::ranges::stable_sort(keys, {},
                           [](const KeyFrame& key) { return std::pair(key.video, key.frame); });
  return keys;
}

}  // namespace

std::filesystem::path ava_annotation_file(const ClipIndex& index, std::string_view name) {
  for (const char* folder : {"annotations/ava_v2.2", "annotations", "ava_v2.2", ""}) {
    if (std::error_code absent; exists(index.root / folder / name, absent))
      return index.root / folder / name;
  }
  return index.root / "annotations" / "ava_v2.2" / name;
}

void read_ava_layout(ClipIndex& index) {
  index.multi_label = index.boxes_are_fractions = true;
  const std::string_view split = index.training_split ? "train" : "val";
  const std::filesystem::path list = index.root / "frame_lists" / str("{}.csv", split);
  std::error_code absent;
  const bool has_frames = exists(list, absent) && exists(index.root / "frames", absent);
  std::vector<std::filesystem::path> files;
  if (!has_frames || !index.options.videos.empty()) files = list_video_files(index);
  const bool from_files = !files.empty() || !index.options.videos.empty();
  if (!from_files && !exists(list, absent)) {
    errno = ENOENT;
    fail_file(index.root, str("find video files, or frames listed in frame_lists/{}.csv", split));
  }
  IdIndex excluded;
  for (const Id& id : read_ava_exclusions(
           ava_annotation_file(index, str("ava_{}_excluded_timestamps_v2.2.csv", split))))
    excluded.intern(id);
  const int every = index.training_split || index.options.all_frames ? 1 : 4;
  const auto annotations = ava_annotation_file(index, str("ava_{}_v2.2.csv", split));
  const Table all = read_ava_csv(annotations, Side::kTruth);
  const RowGroups rows = rows_by_image(all);
  const VideoNumbers numbers =
      from_files ? name_annotated_videos(index, all, rows) : read_frame_list(index, list);

  std::vector<uint32_t> kept_rows;
  for (const KeyFrame& key : annotated_frames(all, rows, every, numbers, list)) {
    const Id& id = all.image_ids[key.image];
    if (excluded.find(id) != kNone) continue;
    index.keys.push_back(key);
    gather_people(all, rows[key.image], kept_rows);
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
  index.settle_class_count(kActions);
  from_files ? attach_ava_files(index, files) : fit_ava_folders(index, list);
}

}  // namespace boresight::detail

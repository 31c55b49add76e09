// UCF101-24 and JHMDB-21 as YOWO publishes them: trainlist.txt and testlist.txt name the files
// labels/CLASS/VIDEO/00009.txt, and the frames are rgb-images/CLASS/VIDEO/00009.jpg or .png.
#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/tube_files.h"
#include "boresight/loader/clip_index.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

// The number that a file name such as 00009.jpg starts with, or 0.
int frame_number_of(std::string_view name) {
  int number = 0;
  const char* const end = std::from_chars(name.data(), name.data() + name.size(), number).ptr;
  const bool sound =
      name.substr(end - name.data()).starts_with('.') && number <= int{VideoFrame::kLast};
  return sound ? std::max(number, 0) : 0;
}

void for_each_entry(const fs::path& folder, const auto& action) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) action(*entry);
  }
  errno = error.value();
  if (error) fail_file(folder, "list");
}

KeyFrame key_frame_of(const ClipIndex& index, uint32_t video, int frame) {
  const VideoFrame name = {video_key(index.videos[video].name), static_cast<uint32_t>(frame)};
  return {name.id().str(), video, frame};
}

ClipVideo ucf_video(const ClipIndex& index, const std::string& name) {
  ClipVideo video = {name, (index.root / "rgb-images" / name / "").native()};
  const bool png_is_usual = index.name == "jhmdb";
  std::error_code absent;
  const bool converted =
      fs::exists(video.path_start + (png_is_usual ? "00001.jpg" : "00001.png"), absent) &&
      !fs::exists(video.path_start + (png_is_usual ? "00001.png" : "00001.jpg"), absent);
  video.path_end = png_is_usual != converted ? ".png" : ".jpg";
  return video;
}

// Returns each key frame's label file, under labels/.
std::vector<std::string> read_key_list(ClipIndex& index) {
  std::vector<std::string> label_files;
  std::unordered_map<std::string, uint32_t> numbers;
  const fs::path list = index.root / (index.training_split ? "trainlist.txt" : "testlist.txt");
  const std::string text = read_text(list);
  for (TextRows row(text, list.native(), TextRows::kWholeLines); row.next();) {
    std::string line(row[0]);
    std::ranges::replace(line, '\\', '/');
    const std::vector<std::string> parts = split(line, '/');
    const int frame = parts.size() < 3 ? 0 : frame_number_of(parts.back());
    if (frame == 0) {
      row.refuse(str("found {}, where a path such as labels/CLASS/VIDEO/00009.txt belongs",
                     quote(row[0])));
    }
    const std::string name = str("{}/{}", parts.end()[-3], parts.end()[-2]);
    const auto [video, is_new] = numbers.try_emplace(name, numbers.size());
    if (is_new) index.videos.push_back(ucf_video(index, name));
    index.keys.push_back(key_frame_of(index, video->second, frame));
    label_files.push_back(str("{}/{}", name, parts.back()));
  }
  if (index.keys.empty())
    fail("{}: the list is empty; it needs a line for each key frame", printable(list.native()));
  return label_files;
}

std::vector<Actor> read_actors(const ClipIndex& index, const fs::path& path) {
  std::vector<Actor> actors;
  const std::string text = read_text(path);
  TextRows row(text, path.native(), TextRows::kSpaces);
  for (row.skip_header("class x1 y1 x2 y2", 5); row.next();) {
    row.require(5, 5, "class x1 y1 x2 y2");
    actors.push_back(
        {{row.number(1, "x1"), row.number(2, "y1"), row.number(3, "x2"), row.number(4, "y2")},
         {index.class_in(row, 0)}});
  }
  return actors;
}

// The highest number counts, not the number of files, so that a gap is an error when it is read.
void make_every_frame_a_key(ClipIndex& index) {
  std::vector<std::vector<KeyFrame>> listed(index.videos.size());
  for (KeyFrame& key : index.keys) listed[key.video].push_back(std::move(key));
  index.keys.clear();
  for (uint32_t v = 0; v < index.videos.size(); ++v) {
    int last = std::ranges::max(listed[v], {}, &KeyFrame::frame).frame;
    for_each_entry(index.videos[v].path_start, [&](const fs::directory_entry& entry) {
      if (entry.path().extension() != index.videos[v].path_end) return;
      last = std::max(last, frame_number_of(entry.path().filename().native()));
    });
    const size_t first = index.keys.size();
    for (int frame = 1; frame <= last; ++frame) {
      index.keys.push_back(key_frame_of(index, v, frame));
      index.keys.back().listed = false;
    }
    for (KeyFrame& key : listed[v]) index.keys[first + key.frame - 1] = std::move(key);
  }
}

}  // namespace

void read_ucf_layout(ClipIndex& index) {
  const std::vector<std::string> label_files = read_key_list(index);
  // All at once, so that a bad one stops a run at its start and not hours in.
  parallel_for(label_files.size(), thread_count(0), [&](size_t i, size_t /*worker*/) {
    index.keys[i].actors = read_actors(index, index.root / "labels" / label_files[i]);
  });
  size_t class_folders = 0;
  for_each_entry(index.root / "rgb-images", [&](const fs::directory_entry& entry) {
    std::error_code unreadable;
    class_folders += entry.is_directory(unreadable) ? 1 : 0;
  });
  index.settle_class_count(class_folders);
  if (index.options.all_frames) make_every_frame_a_key(index);
}

}  // namespace boresight::detail

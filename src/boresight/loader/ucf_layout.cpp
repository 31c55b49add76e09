// UCF101-24 and JHMDB-21 as YOWO publishes them: trainlist.txt and testlist.txt name the files
// labels/CLASS/VIDEO/00009.txt, and the frames are rgb-images/CLASS/VIDEO/00009.jpg or .png.
#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/tube_files.h"
#include "boresight/io/text_rows.h"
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

// Returns the label file, under labels/, of each distinct key frame. Its place is the key's image.
std::vector<std::string> read_key_list(ClipIndex& index) {
  std::vector<std::string> label_files;
  std::unordered_map<uint64_t, uint32_t> images;  // By video and frame.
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
    const auto [image, is_first] =
        images.try_emplace(uint64_t{video->second} << 32 | frame, images.size());
    if (is_first) label_files.push_back(str("{}/{}", name, parts.back()));
    index.keys.push_back({image->second, video->second, frame});
  }
  if (index.keys.empty())
    fail("{}: the list is empty; it needs a line for each key frame", printable(list.native()));
  return label_files;
}

// The highest number counts, not the number of files, so that a gap is an error when it is read.
void make_every_frame_a_key(ClipIndex& index) {
  std::vector<int> last_listed(index.videos.size());
  for (const KeyFrame& key : index.keys)
    last_listed[key.video] = std::max(last_listed[key.video], key.frame);
  index.keys.clear();
  for (uint32_t v = 0; v < index.videos.size(); ++v) {
    int last = last_listed[v];
    for_each_entry(index.videos[v].path_start, [&](const fs::directory_entry& entry) {
      if (entry.path().extension() != index.videos[v].path_end) return;
      last = std::max(last, frame_number_of(entry.path().filename().native()));
    });
    const std::string video = video_key(index.videos[v].name);
    for (int frame = 1; frame <= last; ++frame) {
      const uint32_t image = intern_frame(index.annotations, {video, static_cast<uint32_t>(frame)});
      index.keys.push_back({image, v, frame});
    }
  }
}

}  // namespace

void read_ucf_layout(ClipIndex& index) {
  // All at once, so that a bad one stops a run at its start and not hours in.
  index.annotations =
      read_frame_files(index.root / "labels", read_key_list(index), Side::kTruth, thread_count(0));
  size_t class_folders = 0;
  for_each_entry(index.root / "rgb-images", [&](const fs::directory_entry& entry) {
    std::error_code unreadable;
    class_folders += entry.is_directory(unreadable) ? 1 : 0;
  });
  index.settle_class_count(class_folders);
  if (index.options.all_frames) make_every_frame_a_key(index);
}

}  // namespace boresight::detail

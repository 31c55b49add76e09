#include "boresight/loader/ucf_annotations.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/formats/box_files.h"
#include "boresight/formats/jhmdb.h"
#include "boresight/formats/tube_files.h"
#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

// Returns the label file, under labels/, of each distinct key frame. Its place is the key's image.
std::vector<std::string> read_key_list(ClipIndex& index, const fs::path& list) {
  std::vector<std::string> label_files;
  std::unordered_map<uint64_t, uint32_t> images;  // By video and frame.
  std::unordered_map<std::string, uint32_t> numbers;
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
    if (is_new) index.videos.push_back({name});
    const auto [image, is_first] =
        images.try_emplace(uint64_t{video->second} << 32 | frame, images.size());
    if (is_first) label_files.push_back(str("{}/{}", name, parts.back()));
    index.keys.push_back({image->second, video->second, frame});
  }
  if (index.keys.empty())
    fail("{}: the list is empty; it needs a line for each key frame", printable(list.native()));
  return label_files;
}

// The frames with boxes, in order of video and time.
void make_annotated_frames_keys(ClipIndex& index, const fs::path& source) {
  std::unordered_map<std::string, uint32_t> numbers;
  for (const ClipVideo& video : index.videos)
    numbers.emplace(video_key(video.name), numbers.size());
  for (uint32_t image = 0; image < index.annotations.images.size(); ++image) {
    const ImageInfo& frame = index.annotations.images[image];
    index.keys.push_back({image, numbers.at(frame.video), static_cast<int>(frame.frame)});
  }
  if (index.keys.empty()) {
    fail("{}: there is no annotated video in the {} split of fold {}", printable(source.native()),
         index.training_split ? "train" : "test", index.options.fold);
  }
  std::ranges::sort(index.keys, {},
                    [](const KeyFrame& key) { return std::pair(key.video, key.frame); });
}

std::map<std::string, int> lengths_in(const MatArray& videos) {
  std::map<std::string, int> lengths;
  for (size_t video = 0; video < videos.records(); ++video) {
    const std::vector<double>& frames = videos.field(video, "num_imgs").numbers;
    const bool sound = frames.size() == 1 && frames[0] >= 0 && frames[0] <= VideoFrame::kLast;
    lengths[videos.field(video, "name").text] = sound ? static_cast<int>(frames[0]) : 0;
  }
  return lengths;
}

// UCF101's own lists name all of its 101 classes. Any other video that they name must be annotated.
std::set<std::string> listed_ucf_videos(ClipIndex& index, const fs::path& list,
                                        const std::map<std::string, int>& annotated) {
  std::set<std::string> classes;
  for (const auto& entry : annotated) classes.insert(fs::path(entry.first).parent_path());
  std::set<std::string> names;
  std::vector<std::string> unknown;
  for (std::string line : read_name_list(list)) {
    std::ranges::replace(line, '\\', '/');
    const fs::path name = fs::path(line).replace_extension();
    if (annotated.contains(name)) {
      names.insert(name);
    } else if (!name.has_parent_path() || classes.contains(name.parent_path())) {
      unknown.push_back(line);
    }
  }
  if (names.empty()) {
    fail("{}: it names none of the videos in {}; write each as CLASS/VIDEO",
         printable(list.native()), printable(index.tubes_file.native()));
  }
  if (!unknown.empty()) {
    index.notes.push_back(str("{}: passed over {} without annotations, such as {}.",
                              printable(list.native()), counted(unknown.size(), "video"),
                              quote(unknown[0])));
  }
  return names;
}

// Each fold tests on seven of the 25 groups, and v_Diving_g08_c01 is in group 8.
bool is_ucf_test_video(const ClipIndex& index, const std::string& name) {
  int group = 0;
  if (const size_t mark = name.rfind("_g"); mark != std::string::npos)
    std::from_chars(name.data() + mark + 2, name.data() + name.size(), group);
  if (group < 1) {
    fail("{}: the name {} does not tell the video's split; list the test videos in testlist0{}.txt",
         printable(index.tubes_file.native()), quote(name), index.options.fold);
  }
  return (group + 6) / 7 == index.options.fold;
}

std::set<std::string> ucf_split(ClipIndex& index, const std::map<std::string, int>& annotated) {
  const auto lists = [&](std::string_view side) {
    return files_ending_in(index, str("{}list0{}.txt", side, index.options.fold));
  };
  if (const auto own = lists(index.training_split ? "train" : "test"); !own.empty()) {
    index.notes.push_back(str("The split is that of {}.", printable(own[0].native())));
    return listed_ucf_videos(index, own[0], annotated);
  }
  const auto other = lists(index.training_split ? "test" : "train");
  index.notes.push_back(
      other.empty()
          ? str("The split is UCF101's fold {}, by the videos' names.", index.options.fold)
          : str("The split is the videos not in {}.", printable(other[0].native())));
  const auto others =
      other.empty() ? std::set<std::string>() : listed_ucf_videos(index, other[0], annotated);
  std::set<std::string> names;
  for (const auto& [name, length] : annotated) {
    if (other.empty() ? is_ucf_test_video(index, name) != index.training_split
                      : !others.contains(name))
      names.insert(name);
  }
  return names;
}

// JHMDB's classes keep their numbers in a subset. Any others are numbered in alphabetical order.
std::vector<std::string> jhmdb_classes(const std::map<std::string, fs::path>& split_files) {
  std::vector<std::string> classes;
  for (const auto& entry : split_files) classes.push_back(entry.first);
  if (std::ranges::includes(kJhmdbClasses, classes))
    classes.assign(std::begin(kJhmdbClasses), std::end(kJhmdbClasses));
  return classes;
}

}  // namespace

int frame_number_of(std::string_view name) {
  int number = 0;
  const char* const end = std::from_chars(name.data(), name.data() + name.size(), number).ptr;
  const bool sound =
      name.substr(end - name.data()).starts_with('.') && number <= int{VideoFrame::kLast};
  return sound ? std::max(number, 0) : 0;
}

std::vector<fs::path> files_ending_in(const ClipIndex& index, std::string_view end) {
  std::vector<std::string> names = list_files(index.root, fs::path(end).extension().native(), 2);
  std::erase_if(names, [&](const std::string& name) { return !name.ends_with(end); });
  std::ranges::stable_sort(names, {},
                           [](const std::string& name) { return std::ranges::count(name, '/'); });
  std::vector<fs::path> files;
  for (const std::string& name : names) files.push_back(index.root / name);
  return files;
}

void read_yowo_labels(ClipIndex& index, const fs::path& list) {
  // All at once, so that a bad one stops a run at its start and not hours in.
  index.annotations = read_frame_files(index.root / "labels", read_key_list(index, list),
                                       Side::kTruth, thread_count(0));
}

std::map<std::string, int> read_ucf_lengths(const ClipIndex& index) {
  return lengths_in(read_mat(index.tubes_file, {"annot"})[0]);
}

UcfAnnotations read_ucf_tubes(ClipIndex& index) {
  const MatArray videos = std::move(read_mat(index.tubes_file, {"annot"})[0]);
  const std::string source = printable(index.tubes_file.native());
  std::set<std::string> keys;
  // With no video wanted, this checks the records and lists the classes.
  const Table classes = tubes_from_mat(videos, source, {Side::kTruth, &keys});
  UcfAnnotations stated{.lengths = lengths_in(videos)};
  for (size_t i = 0; i < classes.categories.size(); ++i)
    stated.class_count = std::max<size_t>(stated.class_count, classes.category_ids[i].integer());
  for (const std::string& name : ucf_split(index, stated.lengths)) {
    keys.insert(video_key(name));
    index.videos.push_back({name});
  }
  index.annotations = tubes_from_mat(videos, source, {Side::kTruth, &keys});
  index.annotations.track.clear();
  make_annotated_frames_keys(index, index.tubes_file);
  return stated;
}

UcfAnnotations read_jhmdb_masks(ClipIndex& index) {
  const std::string end = str("_test_split{}.txt", index.options.fold);
  std::map<std::string, fs::path> split_files;
  for (const fs::path& file : files_ending_in(index, end)) {
    const std::string name = file.filename();
    split_files.emplace(name.substr(0, name.size() - end.size()), file);
  }
  if (split_files.empty()) {
    errno = ENOENT;
    fail_file(index.root, str("find JHMDB's splits/CLASS{}, or YOWO's {}list.txt", end,
                              index.training_split ? "train" : "test"));
  }
  const std::vector<std::string> classes = jhmdb_classes(split_files);
  if (split_files.size() < classes.size()) {
    index.warnings.push_back(
        str("{}: only {} of JHMDB's {} classes have a file CLASS{}; the others are left out.",
            printable(index.root.native()), split_files.size(), classes.size(), end));
  }
  std::vector<int64_t> labels;
  for (const auto& [name, file] : split_files) {
    const std::vector<std::string> videos = read_jhmdb_split(file, index.training_split);
    for (const std::string& video : std::set(videos.begin(), videos.end())) {
      index.videos.push_back({str("{}/{}", name, video)});
      labels.push_back(std::ranges::find(classes, name) - classes.begin() + 1);
    }
  }
  fs::path folder = index.root / "puppet_mask";
  if (std::error_code absent; is_directory(folder / "puppet_mask", absent)) folder /= "puppet_mask";
  std::vector<PuppetBoxes> puppets(index.videos.size());
  parallel_for(puppets.size(), thread_count(0), [&](size_t v, size_t /*worker*/) {
    puppets[v] = read_puppet_boxes(folder / index.videos[v].name / "puppet_mask.mat");
  });

  UcfAnnotations stated{classes.size()};
  Table& table = index.annotations;
  table = {.source = printable(folder.native()), .row_noun = "box", .boxes_are_corners = true};
  for (size_t v = 0; v < puppets.size(); ++v) {
    const std::string& name = index.videos[v].name;
    stated.lengths[name] = static_cast<int>(puppets[v].boxes.size());
    stated.sizes[name] = puppets[v].size;
    for (uint32_t frame = 1; frame <= puppets[v].boxes.size(); ++frame) {
      const auto& box = puppets[v].boxes[frame - 1];
      if (!box) continue;
      const uint32_t image = intern_frame(table, {video_key(name), frame});
      table.images[image].listed = true;
      table.list_category(labels[v]);
      table.add_row(image, table.intern_category(Id(labels[v])), *box);
    }
  }
  make_annotated_frames_keys(index, split_files.begin()->second.parent_path());
  return stated;
}

}  // namespace boresight::detail

// UCF101-24 and JHMDB-21: any form of their annotations, with folders of frames or video files.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/formats/tube_files.h"
#include "boresight/loader/clip_files.h"
#include "boresight/loader/ucf_annotations.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

// Programs that extract frames differ by this many at a video's ends.
constexpr int kFrameSlack = 2;
constexpr ImageSize kUcfSize = {320, 240};

void for_each_entry(const fs::path& folder, const auto& action) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) action(*entry);
  }
  errno = error.value();
  if (error) fail_file(folder, "list");
}

size_t count_folders(const fs::path& folder) {
  size_t count = 0;
  for_each_entry(folder, [&](const fs::directory_entry& entry) {
    std::error_code unreadable;
    count += entry.is_directory(unreadable) ? 1 : 0;
  });
  return count;
}

// Of CLASS/VIDEO/00009.jpg or .png. Empty if video files are to be read.
fs::path frames_folder(const ClipIndex& index) {
  for (const char* name : {"rgb-images", "Rename_Images"}) {
    std::error_code absent;
    if (index.options.videos.empty() && exists(index.root / name, absent)) return index.root / name;
  }
  return {};
}

void attach_folders(ClipIndex& index, const fs::path& folder) {
  const bool png_is_usual = index.name == "jhmdb";
  for (ClipVideo& video : index.videos) {
    video.path_start = folder / video.name / "";
    std::error_code absent;
    const bool converted =
        fs::exists(video.path_start + (png_is_usual ? "00001.jpg" : "00001.png"), absent) &&
        !fs::exists(video.path_start + (png_is_usual ? "00001.png" : "00001.jpg"), absent);
    video.path_end = png_is_usual != converted ? ".png" : ".jpg";
  }
}

// Frames that were extracted at another rate show other moments than their numbers mean.
void check_folder_lengths(ClipIndex& index, const std::map<std::string, int>& lengths) {
  VideoFindings findings;
  for (const ClipVideo& video : index.videos) {
    const auto stated = lengths.find(video.name);
    if (stated == lengths.end() || stated->second == 0) continue;
    std::error_code absent;
    const bool longer = fs::exists(video.path(stated->second + kFrameSlack + 1), absent);
    if (!longer && fs::exists(video.path(std::max(stated->second - kFrameSlack, 1)), absent))
      continue;
    findings.add(
        index.warnings, "length",
        str("{}: it has {} frames than the {} that are annotated. If they were extracted "
            "at another rate, the boxes are on the wrong ones; read the video file instead.",
            printable(video.path_start), longer ? "more" : "fewer", stated->second));
  }
}

// UCF101-24 was annotated on frames that FFmpeg extracted at a steady rate. It fills gaps in time,
// and repeats the first frame of a video that starts late, as those with B-frames do.
bool fit_steady_rate(ClipVideo& video, std::span<const double> times) {
  std::vector<double> gaps;
  for (size_t i = 1; i < times.size(); ++i) gaps.push_back(times[i] - times[i - 1]);
  std::ranges::sort(gaps);
  const double step = gaps.empty() ? 0 : gaps[gaps.size() / 2];
  if (step <= 0) return false;
  const double repeats = video.length - 1 - std::round((times.back() - times.front()) / step);
  if (repeats < 0 || repeats > kFrameSlack) return false;
  video.step = step;
  video.first_time = times.front() - repeats * step;
  return true;
}

VideoFit fit_ucf_file(ClipIndex& index, uint32_t v, const VideoFacts& facts,
                      const UcfAnnotations& stated, int last_key) {
  ClipVideo& video = index.videos[v];
  const bool jhmdb = index.name == "jhmdb";
  const auto size = stated.sizes.find(video.name);
  if (size != stated.sizes.end() && size->second != facts.size) {
    return {.refusal =
                str("it is {} x {} pixels, but its masks are {} x {}. Use the published video",
                    facts.size.width, facts.size.height, size->second.width, size->second.height)};
  }
  VideoFit fit;
  const auto frames = static_cast<int>(facts.times.size());
  const auto length = stated.lengths.find(video.name);
  const bool is_stated = length != stated.lengths.end() && length->second > 0;
  video.length = std::max(is_stated ? length->second : frames, last_key);
  const std::string counts =
      str("it has {}, but its annotations count {}", counted(frames, "frame"), video.length);
  if (jhmdb && frames > video.length) {
    if (frames > video.length + kFrameSlack)
      fit.warning = counts + ". They are taken for its first; check that it is the published video";
    video.length = frames;
  } else if (frames < video.length && !jhmdb && is_stated && fit_steady_rate(video, facts.times)) {
    fit.note = "frames are repeated to make its annotated length, as FFmpeg does when extracting";
  } else if (std::abs(frames - video.length) > kFrameSlack) {
    fit.refusal = counts + ". Use the published video, uncut and at its own frame rate";
  } else if (frames != video.length) {
    fit.note =
        "its length is a frame or two off the annotated one; they are counted from the start";
  }
  if (size == stated.sizes.end() && facts.size != kUcfSize) {
    fit.warning =
        str("it is {} x {} pixels, where the published videos are 320 x 240. Boxes are in "
            "pixels, so they are wrong if it was resized after it was annotated",
            facts.size.width, facts.size.height);
  }
  return fit;
}

std::vector<int> last_pictures(const ClipIndex& index) {
  std::vector<int> last = index.last_keys();
  for (uint32_t v = 0; v < index.videos.size(); ++v) {
    // The highest number counts, not the number of files, so that a gap is an error when read.
    for_each_entry(index.videos[v].path_start, [&](const fs::directory_entry& entry) {
      if (entry.path().extension() != index.videos[v].path_end) return;
      last[v] = std::max(last[v], frame_number_of(entry.path().filename().native()));
    });
  }
  return last;
}

void make_every_frame_a_key(ClipIndex& index, const std::vector<int>& lengths) {
  index.keys.clear();
  for (uint32_t v = 0; v < index.videos.size(); ++v) {
    const std::string video = video_key(index.videos[v].name);
    for (int frame = 1; frame <= lengths[v]; ++frame) {
      const uint32_t image = intern_frame(index.annotations, {video, static_cast<uint32_t>(frame)});
      index.keys.push_back({image, v, frame});
    }
  }
}

UcfAnnotations read_ucf_annotations(ClipIndex& index, const fs::path& frames) {
  const fs::path list = index.root / (index.training_split ? "trainlist.txt" : "testlist.txt");
  std::error_code absent;
  index.tubes_file = index.root / "splitfiles" / "finalAnnots.mat";
  if (!exists(index.tubes_file, absent)) index.tubes_file.clear();
  if (index.tubes_file.empty() && index.name == "ucf24") {
    const std::vector<fs::path> found = files_ending_in(index, "finalAnnots.mat");
    if (!found.empty()) index.tubes_file = found[0];
  }
  if (index.options.fold == 1 && exists(list, absent)) {
    read_yowo_labels(index, list);
    UcfAnnotations stated{count_folders(frames.empty() ? index.root / "labels" : frames)};
    if (frames.empty() && !index.tubes_file.empty()) stated.lengths = read_ucf_lengths(index);
    return stated;
  }
  if (index.name == "jhmdb") return read_jhmdb_masks(index);
  if (!index.tubes_file.empty()) return read_ucf_tubes(index);
  errno = ENOENT;
  fail_file(index.root, index.options.fold == 1
                            ? str("find finalAnnots.mat, or YOWO's {}", list.filename().native())
                            : "find finalAnnots.mat, which folds 2 and 3 need");
}

}  // namespace

void read_ucf_layout(ClipIndex& index) {
  const fs::path frames = frames_folder(index);
  const UcfAnnotations stated = read_ucf_annotations(index, frames);
  index.settle_class_count(stated.class_count);
  if (!frames.empty()) {
    attach_folders(index, frames);
    check_folder_lengths(index, stated.lengths);
    if (index.options.all_frames) make_every_frame_a_key(index, last_pictures(index));
    return;
  }
  const std::vector<fs::path> files = list_video_files(index);
  if (files.empty() && index.options.videos.empty()) {
    errno = ENOENT;
    fail_file(index.root, "find video files, or frames in rgb-images/");
  }
  const std::vector<int> last_keys = index.last_keys();
  attach_video_files(index, files, [&](uint32_t v, const VideoFacts& facts) {
    return fit_ucf_file(index, v, facts, stated, last_keys[v]);
  });
  if (!index.options.all_frames) return;
  std::vector<int> lengths = index.last_keys();
  for (size_t v = 0; v < lengths.size(); ++v) {
    const auto length = stated.lengths.find(index.videos[v].name);  // For one that is unreadable.
    if (length != stated.lengths.end()) lengths[v] = std::max(lengths[v], length->second);
    lengths[v] = std::max(lengths[v], index.videos[v].length);
  }
  make_every_frame_a_key(index, lengths);
}

}  // namespace boresight::detail

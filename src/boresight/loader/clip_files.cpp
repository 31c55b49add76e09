#include "boresight/loader/clip_files.h"

#include <algorithm>
#include <set>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/io/file_names.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOrSkip = "or leave such videos out with `skip_unusable=True`";

const fs::path& video_folder(const ClipIndex& index) {
  return index.options.videos.empty() ? index.root : index.options.videos;
}

// A video named CLASS/VIDEO prefers its class's folder, and never takes a file from another's.
void pair_with_files(ClipIndex& index, const std::vector<fs::path>& files,
                     VideoFindings& findings) {
  std::multimap<fs::path, const fs::path*> by_stem;
  for (const fs::path& file : files) by_stem.emplace(file.stem(), &file);
  std::set<fs::path> classes;
  for (const ClipVideo& video : index.videos) classes.insert(fs::path(video.name).parent_path());
  for (ClipVideo& video : index.videos) {
    const fs::path name = video.name;
    std::vector<const fs::path*> found;
    std::vector<const fs::path*> elsewhere;
    for (auto [entry, end] = by_stem.equal_range(name.filename()); entry != end; ++entry) {
      const fs::path folder = entry->second->parent_path().filename();
      if (folder == name.parent_path()) found.push_back(entry->second);
      if (!classes.contains(folder)) elsewhere.push_back(entry->second);
    }
    found.insert(found.end(), elsewhere.begin(), elsewhere.end());
    if (found.empty()) continue;
    video.file = *found[0];
    if (found.size() == 1) continue;
    findings.add(index.notes, "twice",
                 str("{} is read, and not {}. Choose a folder with `videos`.",
                     printable(found[0]->native()), printable(found[1]->native())));
  }
}

void remove_videos(ClipIndex& index, const std::vector<bool>& unwanted) {
  std::vector<uint32_t> places;
  std::vector<ClipVideo> kept;
  for (size_t v = 0; v < unwanted.size(); ++v) {
    places.push_back(unwanted[v] ? kNone : kept.size());
    if (!unwanted[v]) kept.push_back(std::move(index.videos[v]));
  }
  index.videos = std::move(kept);
  for (KeyFrame& key : index.keys) {
    key.video = places[key.video];
    if (key.video == kNone) index.annotations.images[key.image].listed = false;
  }
  std::erase_if(index.keys, [](const KeyFrame& key) { return key.video == kNone; });
}

}  // namespace

void VideoFindings::add(std::vector<std::string>& messages, std::string_view kind,
                        const std::string& text) {
  const auto [entry, is_new] = kinds_.emplace(kind, Found{messages.size(), text});
  Found& found = entry->second;
  if (is_new) return messages.push_back(text);
  messages[found.place] =
      str("{} Likewise for {}.", found.first, counted(++found.count, "more video"));
}

std::vector<fs::path> list_video_files(const ClipIndex& index) {
  constexpr int kDepth = 3;  // JHMDB_video/ReCompress_Videos/CLASS/
  std::vector<fs::path> files;
  for (const std::string& name : list_files(video_folder(index), "", kDepth)) {
    if (has_video_suffix(name)) files.push_back(video_folder(index) / name);
  }
  return files;
}

void attach_video_files(ClipIndex& index, const std::vector<fs::path>& files, const FitVideo& fit,
                        size_t most_indexed_frames) {
  VideoFindings findings;
  pair_with_files(index, files, findings);
  const bool skip = index.options.skip_unusable;
  const auto lacks_file = [](const ClipVideo& video) { return video.file.empty(); };
  if (const size_t missing = std::ranges::count_if(index.videos, lacks_file); missing > 0) {
    const std::string text =
        str("{}: there is no file for {} of {}, such as {}.",
            printable(video_folder(index).native()), missing, counted(index.videos.size(), "video"),
            quote(std::ranges::find_if(index.videos, lacks_file)->name));
    if (!skip || missing == index.videos.size())
      fail("{} Put them there, name their folder with `videos`, {}.", text, kOrSkip);
    index.warnings.push_back(text + " They are left out.");
  }

  std::vector<VideoFit> fits(index.videos.size());
  std::vector<std::string> file_notes(index.videos.size());
  std::atomic<size_t> indexed_frames = 0;
  parallel_for(index.videos.size(), thread_count(0), [&](size_t v, size_t /*worker*/) {
    ClipVideo& video = index.videos[v];
    if (lacks_file(video)) return;
    try {
      video.indexed = std::make_shared<VideoFrames>(video.file, VideoOptions{1});
    } catch (const InvalidInput& error) {
      video.problem = error.what();
    } catch (const FileError& error) {
      video.problem = error.what();
    }
    if (!video.indexed) return;
    const VideoFacts& facts = video.indexed->facts();
    fits[v] = fit(v, facts);
    if (!fits[v].refusal.empty() && !skip)
      fail("{}: {}, {}.", printable(video.file.native()), fits[v].refusal, kOrSkip);
    file_notes[v] = joined(facts.notes, " ");
    constexpr size_t kOverhead = 128;  // What an index takes beside its frames, in frames.
    const size_t total = indexed_frames += facts.times.size() + kOverhead;
    if (total > most_indexed_frames) video.indexed.reset();
  });

  std::vector<bool> unwanted;
  std::string first_fault;
  size_t usable = 0;
  for (size_t v = 0; v < index.videos.size(); ++v) {
    const ClipVideo& video = index.videos[v];
    const std::string name = printable(video.file.native());
    const std::string fault =
        fits[v].refusal.empty() ? video.problem : str("{}: {}.", name, fits[v].refusal);
    unwanted.push_back(lacks_file(video) || (skip && !fault.empty()));
    if (first_fault.empty()) first_fault = fault;
    if (!fault.empty()) {
      findings.add(index.warnings, video.problem.empty() ? "unfit" : "unreadable",
                   fault + (skip ? " It is left out." : " Reading its clips is an error."));
    } else if (!lacks_file(video)) {
      ++usable;
      if (!fits[v].warning.empty())
        findings.add(index.warnings, "warning", str("{}: {}.", name, fits[v].warning));
      if (!fits[v].note.empty())
        findings.add(index.notes, fits[v].note, str("{}: {}.", name, fits[v].note));
      if (!file_notes[v].empty()) findings.add(index.notes, "file", file_notes[v]);
    }
  }
  if (usable == 0) fail("{}", first_fault);
  if (indexed_frames > most_indexed_frames) {
    index.warnings.push_back(str(
        "{}: the videos have more frames than the {} whose places are kept, so some are read "
        "whole each time that they are opened, which is slow. Cut them to their annotated part.",
        printable(video_folder(index).native()), most_indexed_frames));
  }
  remove_videos(index, unwanted);
}

}  // namespace boresight::detail

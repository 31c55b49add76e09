#include "boresight/infer/sources.h"

#include <algorithm>
#include <set>

#include "boresight/core/bytes.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/formats/tube_files.h"
#include "boresight/image/codec.h"
#include "boresight/io/encoding.h"
#include "boresight/video/video_file.h"

namespace boresight::detail {
namespace {

using std::filesystem::path;

// A dataset's folder often has a video beside its frames, and a phone's a short one for each photo.
void add_folder_sources(const path& folder, const path& except, std::vector<Source>& sources,
                        std::vector<std::string>& notes) {
  std::vector<std::string> others;
  std::vector<std::string> names = pictures_under(folder, except, &others);
  std::vector<std::string> videos;
  std::erase_if(others, [&](const std::string& name) {
    if (has_video_suffix(name)) videos.push_back(name);
    return has_video_suffix(name);
  });
  const std::string shown = printable(folder.native());
  const bool of_videos = names.empty();
  if (of_videos) names.swap(videos);
  if (names.empty())
    fail("{}: there is no JPEG, PNG, WebP, BMP or TIFF file here, and no video", shown);
  if (!videos.empty()) {
    notes.push_back(
        str("{}: not run, since the folder has pictures: {}, such as {}. To run a video, name it "
            "as a source.",
            shown, counted(videos.size(), "video"), quote(videos[0])));
  }
  if (!others.empty()) {
    notes.push_back(str("{}: passed over as no {}: {}, such as {}.", shown,
                        of_videos ? "videos" : "pictures", counted(others.size(), "file"),
                        quote(others[0])));
  }
  std::vector<path> sorted(names.begin(), names.end());
  std::ranges::sort(sorted);
  for (const path& name : sorted) sources.push_back({{folder / name}, of_videos});
}

path normal_path(const path& given) { return absolute(given).lexically_normal(); }

// The deepest folder that holds both.
path folder_above(const path& one, const path& other) {
  path both;
  const auto end = std::ranges::mismatch(one, other).in1;
  for (auto part = one.begin(); part != end; ++part) both /= *part;
  return both;
}

}  // namespace

std::vector<Source> find_sources(std::span<const path> paths, const path& except,
                                 std::vector<std::string>& notes) {
  std::vector<Source> sources;
  path root;
  for (const path& given : paths) {
    if (given.empty()) fail("a source is empty; give the path of a picture, a folder or a video");
    std::error_code absent;
    const bool is_video = is_video_file(given);
    const bool is_file = is_video || (exists(given, absent) && !is_directory(given, absent));
    if (is_file) {
      sources.push_back({{given}, is_video});
    } else {
      add_folder_sources(given, except, sources, notes);
    }
    const path folder = normal_path(is_file ? given : given / "").parent_path();
    root = root.empty() ? folder : folder_above(root, folder);
  }

  for (Source& source : sources)
    source.file.name = normal_path(source.file.path).lexically_relative(root);
  std::set<std::string> names;
  std::vector<std::string> repeated;
  std::erase_if(sources, [&](const Source& source) {
    const bool is_new = names.insert(source.file.name.native()).second;
    if (!is_new) repeated.push_back(source.file.path.native());
    return !is_new;
  });
  if (!repeated.empty()) {
    notes.push_back(str("Given more than once, and run once: {}, such as {}.",
                        counted(repeated.size(), "file"), quote(repeated[0])));
  }

  std::vector<ImageFile> files;
  for (Source& source : sources) files.push_back(std::move(source.file));
  give_ids(files, std::ranges::none_of(sources, &Source::is_video));
  for (size_t i = 0; i < files.size(); ++i) sources[i].file = std::move(files[i]);
  return sources;
}

SourceImages::SourceImages(std::vector<Source> sources, size_t every, const VideoOptions& options,
                           std::vector<std::string>& notes)
    : sources_(std::move(sources)), every_(every) {
  for (Source& source : sources_) {
    const auto skip = [&](const Error& error) {
      source.error = error.what();
      return options.skip_unreadable;
    };
    // Any other Error, such as a missing library, is not the file's fault.
    try {
      if (source.is_video) source.video = std::make_shared<VideoFrames>(source.file.path, options);
    } catch (const InvalidInput& error) {
      if (!skip(error)) throw;
    } catch (const FileError& error) {
      if (!skip(error)) throw;
    }
    const size_t count = source.video ? (source.video->size() - 1) / every + 1 : 1;
    starts_.push_back(size() + count);
    if (!source.video) continue;
    frames_ += count;
    std::ranges::copy(source.video->facts().notes, std::back_inserter(notes));
  }
}

SourceImages::Place SourceImages::operator[](size_t image) const {
  const size_t source = std::ranges::upper_bound(starts_, image) - starts_.begin() - 1;
  return {sources_[source], (image - starts_[source]) * every_};
}

uint64_t SourceImages::fingerprint() const {
  uint64_t sum = every_;
  for (size_t i = 0; i < sources_.size(); ++i)
    sum = checksum(sources_[i].file.name.native(), sum + starts_[i]);
  return sum;
}

std::string SourceImages::name(size_t image) const {
  const auto [source, frame] = (*this)[image];
  return source.video ? source.video->name(frame) : printable(source.file.path.native());
}

Id SourceImages::id(size_t image) const {
  const auto [source, frame] = (*this)[image];
  if (!source.video) return source.file.id;
  return VideoFrame{source.file.id.str(), static_cast<uint32_t>(frame)}.id();
}

void SourceImages::list(size_t image, ImageSize size, Table& table) const {
  const auto [source, frame] = (*this)[image];
  ImageInfo& info = table.list_image(id(image));
  info.width = size.width;
  info.height = size.height;
  if (source.video) {
    info.video = source.file.id.str();
    info.frame = static_cast<double>(frame);
    info.time = source.video->facts().times[frame];
    return;
  }
  info.file_name = unicode_name(source.file.name.native());
  if (source.file.found && !source.is_video) info.picture = source.file.path;
}

void SourceReader::read(const SourceImages::Place& place, Image& out) {
  const Source& source = place.source;
  if (!source.is_video) {
    errno = ENOENT;
    if (!source.file.found) fail_file(source.file.path, "open");
    return decode_into(read_file(source.file.path), source.file.path.native(), out);
  }
  if (!source.video) throw InvalidInput(source.error);
  if (std::exchange(open_, &source) != &source) frames_.emplace(*source.video);
  frames_->read(place.frame, out);
}

}  // namespace boresight::detail

#include "boresight/video/video_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "boresight/core/file.h"
#include "boresight/image/picture_file.h"
#include "boresight/io/file_names.h"

namespace boresight::detail {
namespace {

bool suffix_is_in(std::string_view suffixes, const std::filesystem::path& path) {
  return suffixes.find(' ' + lower_case(path.extension()) + ' ') != suffixes.npos;
}

}  // namespace

bool has_video_suffix(const std::filesystem::path& path) {
  return suffix_is_in(
      " .264 .265 .3g2 .3gp .asf .avi .dav .dv .f4v .flv .h264 .h265 .hevc .ivf .m2ts .m2v .m4v "
      ".mkv"
      " .mov .mp4 .mpeg .mpg .mts .mxf .nut .obu .ogv .rm .rmvb .ts .vob .webm .wmv .y4m ",
      path);
}

bool is_video_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (is_directory(path, absent) || is_picture_file(path)) return false;
  if (has_video_suffix(path) || suffix_is_in(" .concat .ffconcat .m3u .m3u8 .mpd .sdp ", path))
    return true;
  if (!exists(path, absent)) return path.native().find("://") != std::string::npos;
  if (!is_regular_file(path, absent) || access(path.c_str(), R_OK) != 0) return false;
  const File file(path, O_RDONLY);
  std::string start(12, '\0');
  file.read_at(0, std::span(start).first(std::min<uint64_t>(file.size(), start.size())));
  return starts_as_video(start);
}

}  // namespace boresight::detail

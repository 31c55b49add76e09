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
      ".mkv .mov .mp4 .mpeg .mpg .mts .mxf .nut .obu .ogv .rm .rmvb .ts .vob .webm .wmv .y4m ",
      path);
}

bool is_video_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (is_directory(path, absent)) return false;
  if (is_regular_file(path, absent) && access(path.c_str(), R_OK) == 0) {
    const File file(path, O_RDONLY);
    std::string start(std::min<uint64_t>(file.size(), 512), '\0');
    file.read_at(0, start);
    if (const std::string_view format = picture_format(start); !format.empty())
      return format == "GIF";
    if (starts_as_video(start)) return true;
  }
  return has_video_suffix(path) || suffix_is_in(" .concat .ffconcat .m3u .m3u8 .mpd .sdp ", path) ||
         (!exists(path, absent) && path.native().find("://") != std::string::npos);
}

}  // namespace boresight::detail

// Telling videos from other files, without FFmpeg.
#pragma once

#include <filesystem>

namespace boresight::detail {

/// By the name alone, in any case.
[[nodiscard]] bool has_video_suffix(const std::filesystem::path& path);

/// Whether a file that a user names is meant as a video: it is no picture, and has a video's suffix
/// or a common container's first bytes. Playlists and addresses count, so that Video refuses them.
[[nodiscard]] bool is_video_file(const std::filesystem::path& path);

}  // namespace boresight::detail

// Telling videos from other files, without FFmpeg.
#pragma once

#include <filesystem>

namespace boresight::detail {

/// By the name alone, in any case.
[[nodiscard]] bool has_video_suffix(const std::filesystem::path& path);

/// Whether a file that a user names is meant as a video: by its first bytes, or else by its suffix.
/// A GIF counts. So do playlists and addresses, so that Video refuses them.
[[nodiscard]] bool is_video_file(const std::filesystem::path& path);

}  // namespace boresight::detail

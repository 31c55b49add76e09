// Lets a host, such as the Python package, say where it has FFmpeg's libraries.
#pragma once

#include <filesystem>

namespace boresight::detail {

/// It is tried before the system's libraries. BORESIGHT_FFMPEG overrides both.
void suggest_ffmpeg_folder(const std::filesystem::path& folder);

}  // namespace boresight::detail

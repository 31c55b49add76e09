// Telling pictures from other files.
#pragma once

#include <filesystem>
#include <string_view>

namespace boresight::detail {

/// The name of the format that a file's first bytes show, such as "JPEG" or "GIF". Empty if they
/// are no picture's. It knows more formats than we decode, so that errors can name them.
[[nodiscard]] std::string_view picture_format(std::string_view start);

/// Whether the first 512 bytes are those of a video file. Some pictures' are too.
[[nodiscard]] bool starts_as_video(std::string_view start);

/// Whether a listing of pictures must include this file: it has a picture's content under any
/// suffix, or a picture's suffix whatever it holds. So a damaged file or a GIF is listed, and
/// read_image then says what is wrong with it. Label files (.txt, .json, ...) are not opened.
[[nodiscard]] bool is_picture_file(const std::filesystem::path& path);

/// By the name alone, in any case.
[[nodiscard]] bool has_picture_suffix(const std::filesystem::path& path);

}  // namespace boresight::detail

// Telling a download that was not unpacked from the files in it.
#pragma once

#include <filesystem>

namespace boresight::detail {

/// Throws InvalidInput if `path` is a zip, tar, 7z, RAR, xz, bzip2 or Zstandard file.
void refuse_archive(const std::filesystem::path& path);

}  // namespace boresight::detail

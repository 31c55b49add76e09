// Decoding each of a dataset's pictures once, and grouping the copies.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "boresight/image/image.h"

namespace boresight::detail {

struct ScannedPicture {
  std::string error;  ///< Why it cannot be read. If so, the rest means nothing.
  ImageSize size;
  size_t original = 0;  ///< The first picture that this one is a copy of, or else itself.
  std::pair<uint64_t, uint64_t> checksum;  ///< Of the file's bytes.
};

/// One for each of `paths`. The result does not depend on `threads`.
[[nodiscard]] std::vector<ScannedPicture> scan_pictures(
    std::span<const std::filesystem::path> paths, size_t threads,
    const std::function<void(size_t done, size_t total)>& progress);

}  // namespace boresight::detail

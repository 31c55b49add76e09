#include "boresight/check/pictures.h"

#include <xxhash.h>

#include <map>

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/parallel.h"
#include "boresight/image/fingerprint.h"

namespace boresight::detail {

std::vector<ScannedPicture> scan_pictures(
    std::span<const std::filesystem::path> paths, size_t threads,
    const std::function<void(size_t done, size_t total)>& progress) {
  std::vector<ScannedPicture> scanned(paths.size());
  std::vector<Image> scratch(threads);
  std::vector<Fingerprint> prints(64 * threads);
  CopyIndex index;
  std::map<std::pair<uint64_t, uint64_t>, size_t> original_by_checksum;
  // Batches are decoded in parallel, and indexed in order.
  for (size_t start = 0; start < paths.size(); start += prints.size()) {
    const size_t count = std::min(prints.size(), paths.size() - start);
    parallel_for(count, threads, [&](size_t i, size_t worker) {
      ScannedPicture& picture = scanned[start + i];
      try {
        const std::string bytes = read_file(paths[start + i]);
        prints[i] = fingerprint_of(bytes, paths[start + i].native(), scratch[worker]);
        picture.size = prints[i].size;
        const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
        picture.checksum = {hash.low64, hash.high64};
      } catch (const Error& error) {
        picture.error = error.what();
      }
    });
    for (size_t i = 0; i < count; ++i) {
      ScannedPicture& picture = scanned[start + i];
      if (!picture.error.empty()) continue;
      const auto [known, is_new] = original_by_checksum.try_emplace(picture.checksum);
      if (is_new) known->second = index.original_of(prints[i], start + i);
      picture.original = known->second;
    }
    if (progress) progress(start + count, paths.size());
  }
  return scanned;
}

}  // namespace boresight::detail

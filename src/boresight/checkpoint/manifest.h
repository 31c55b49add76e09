// What the reader and the writer of checkpoints agree on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace boresight::detail {

inline constexpr int kCheckpointVersion = 1;
inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kStoreLockFile = ".lock";

/// A file's checksum is XXH3 of each block in turn, seeded with the one before.
inline constexpr size_t kChecksumBlock = size_t{4} << 20;
[[nodiscard]] std::string file_checksum(std::string_view bytes);

/// Puts a checksum of all the other bytes first in a JSON object. `rest` follows its "{".
[[nodiscard]] std::string seal_manifest(std::string_view rest);

[[nodiscard]] bool is_part_name(std::string_view name);

/// The 12 of "000012-step-340". Empty for any other kind of name.
[[nodiscard]] std::optional<uint64_t> checkpoint_serial(std::string_view name);

}  // namespace boresight::detail

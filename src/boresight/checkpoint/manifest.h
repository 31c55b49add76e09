// What the reader and the writer of checkpoints agree on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace boresight::detail {

inline constexpr int kCheckpointVersion = 1;
inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kStoreLockFile = ".lock";
inline constexpr const char* kWritingFolder = ".writing";
inline constexpr const char* kRemovingFolder = ".removing";

/// A file's checksum is XXH3 of each block in turn, seeded with the one before.
inline constexpr size_t kChecksumBlock = size_t{4} << 20;
[[nodiscard]] std::string file_checksum(std::span<const std::string_view> pieces);

/// Puts a checksum of all the other bytes first in a JSON object. `rest` follows its "{".
[[nodiscard]] std::string seal_manifest(std::string_view rest);

[[nodiscard]] bool is_part_name(std::string_view name);
/// Throws InvalidInput unless is_part_name().
void require_part_name(std::string_view name);

/// "latest", "best", "final", or "highest-" or "lowest-" and more, with no "/" in it.
[[nodiscard]] bool is_label(std::string_view name);
/// `text` with "_" for each character that a file's name cannot have.
[[nodiscard]] std::string as_label(std::string text);

/// "000012-step-340".
[[nodiscard]] std::string checkpoint_name(uint64_t serial, int64_t step);
/// The 12 of "000012-step-340". Empty for any other kind of name.
[[nodiscard]] std::optional<uint64_t> checkpoint_serial(std::string_view name);

/// Throws FileError.
void move_folder(const std::filesystem::path& from, const std::filesystem::path& to);
/// Renames first, so that a kill leaves no half-removed checkpoint. A failure only costs room.
void remove_checkpoint(const std::filesystem::path& path);

}  // namespace boresight::detail

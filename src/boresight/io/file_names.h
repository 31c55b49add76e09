// Listing folders, and taking files' names apart.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace boresight::detail {

/// A `depth` that no real dataset reaches.
inline constexpr int kAnyDepth = 64;

/// The paths, relative to `folder` and sorted, of the files that end in `suffix` in any case, with
/// or without ".gz" after it, down to `depth` folders below. Hidden files are passed over. Throws
/// if `folder` is not a folder.
[[nodiscard]] std::vector<std::string> list_files(const std::filesystem::path& folder,
                                                  std::string_view suffix, int depth = 0);

/// Of ASCII letters only.
[[nodiscard]] std::string lower_case(std::string text);

/// In any letter case, and after at least one other character.
[[nodiscard]] bool has_suffix(std::string_view name, std::string_view suffix);

[[nodiscard]] std::string_view without_gzip(std::string_view path);

/// ".txt" for "a/b.TXT" and "a/b.txt.gz".
[[nodiscard]] std::string extension_of(const std::filesystem::path& path);

/// "b" for "a/b.txt" and "a/b.txt.gz".
[[nodiscard]] std::string_view stem_of(std::string_view path);

}  // namespace boresight::detail

// Telling a dataset's training, validation and test files apart by their folders' names.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace boresight::detail {

/// "train", "val" or "test" for names such as "valid", "train2017" and "obj_test_data". Else empty.
[[nodiscard]] std::string split_kind(std::string_view name);

/// Of `files`, which are relative to `folder`, keeps those of one split: the `wanted` one, or "val"
/// where there are several. Throws InvalidInput if there are splits, and it is not among them.
/// False, with nothing removed, if the files are not in splits' folders.
bool keep_split(std::vector<std::string>& files, const std::filesystem::path& folder,
                const std::string& wanted);

/// Whether `path`, or its folder of labels, has a folder for the `wanted` split.
[[nodiscard]] bool has_split_folder(const std::filesystem::path& path, const std::string& wanted);

/// Throws InvalidInput if a split is `wanted` and no folder in `path` is named for it.
void require_split_in_path(const std::filesystem::path& path, const std::string& wanted);

/// False for the text files that lie beside labels: read-mes, class names and lists of images.
[[nodiscard]] bool may_hold_labels(const std::filesystem::path& file);

[[nodiscard]] bool is_picture(const std::filesystem::path& file);
[[nodiscard]] bool is_names_file(const std::filesystem::path& file);

}  // namespace boresight::detail

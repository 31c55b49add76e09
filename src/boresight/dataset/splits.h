// Telling a dataset's training, validation and test files apart by their names.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace boresight::detail {

/// "train", "val" or "test" for names such as "valid", "train2017" and "obj_test_data". Else empty.
[[nodiscard]] std::string split_kind(std::string_view name);

/// Of the splits that are `present`, those that are `wanted`. "val" fits every spelling of that
/// split, and "val2017" only itself. By default: all if they are of one kind, or else "val", with a
/// note. Throws InvalidInput, naming `source`, if none fits.
[[nodiscard]] std::vector<std::string> choose_splits(const std::vector<std::string>& present,
                                                     const std::string& wanted,
                                                     const std::filesystem::path& source,
                                                     std::vector<std::string>& notes);

/// Where a file's split is named: in its outermost such folder; or failing that, also in a word of
/// its own name, as in "instances_val2017.json".
enum class SplitNames { kFolders, kFoldersAndFiles };

/// The splits of `files`, in order of name.
[[nodiscard]] std::vector<std::string> splits_among(const std::vector<std::string>& files,
                                                    SplitNames where = SplitNames::kFolders);

/// Of `files`, which are relative to `folder`, keeps those of the splits that choose_splits takes.
/// False, with nothing removed, if no file is of any split.
bool keep_split(std::vector<std::string>& files, const std::filesystem::path& folder,
                const std::string& wanted, std::vector<std::string>& notes,
                SplitNames where = SplitNames::kFolders);

/// Whether `path`, or its folder of labels, has a folder for the `wanted` split.
[[nodiscard]] bool has_split_folder(const std::filesystem::path& path, const std::string& wanted);

/// The split that `path`, or failing that its folder, is named for. Else empty. A word that equals
/// `wanted` counts as a split too.
[[nodiscard]] std::string split_in_name(const std::filesystem::path& path,
                                        const std::string& wanted = {});

/// Whether that split fits `wanted`, which is not empty.
[[nodiscard]] bool is_named_for_split(const std::filesystem::path& file, const std::string& wanted);

/// Throws InvalidInput if a split is `wanted` and no part of `path` is named for it.
void require_split_in_path(const std::filesystem::path& path, const std::string& wanted);

}  // namespace boresight::detail

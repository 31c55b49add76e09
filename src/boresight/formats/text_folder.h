// Folders with a small text file for each image or class.
#pragma once

#include <functional>

#include "boresight/formats/text_rows.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// The paths, relative to `folder` and sorted, of the files that end in `suffix` in any case, with
/// or without ".gz" after it, down to `depth` folders below. Hidden files are passed over. Throws
/// if `folder` is not a folder.
[[nodiscard]] std::vector<std::string> list_files(const std::filesystem::path& folder,
                                                  std::string_view suffix, int depth = 0);

/// Of ASCII letters only.
[[nodiscard]] std::string lower_case(std::string text);

[[nodiscard]] std::string_view without_gzip(std::string_view path);

/// ".txt" for "a/b.TXT" and "a/b.txt.gz".
[[nodiscard]] std::string extension_of(const std::filesystem::path& path);

/// "b" for "a/b.txt" and "a/b.txt.gz".
[[nodiscard]] std::string_view stem_of(std::string_view path);

/// Calls `read(index, rows, part)` for each of `files`, on many threads, and joins the parts in the
/// files' order. `read` may add images, categories, rows and warnings, but nothing in the arena.
[[nodiscard]] Table read_text_files(const std::filesystem::path& folder,
                                    const std::vector<std::string>& files, size_t threads,
                                    const std::function<void(size_t, TextRows&, Table&)>& read);

}  // namespace boresight::detail

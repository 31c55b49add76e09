// Folders with a small text file for each image or class.
#pragma once

#include <functional>

#include "boresight/io/file_names.h"
#include "boresight/io/text_rows.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Calls `read(index, rows, part)` for each of `files`, on many threads, and joins the parts in the
/// files' order. `read` may add images, categories, rows and warnings.
[[nodiscard]] Table read_text_files(const std::filesystem::path& folder,
                                    const std::vector<std::string>& files, size_t threads,
                                    const std::function<void(size_t, TextRows&, Table&)>& read);

}  // namespace boresight::detail

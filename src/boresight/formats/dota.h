// DOTA's text files, with corners in pixels.
//
//   labelTxt/IMAGE.txt   x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]
//   Task1_CLASS.txt      image score x1 y1 x2 y2 x3 y3 x4 y4
#pragma once

#include "boresight/formats/problems.h"
#include "boresight/io/text_rows.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// Whether a file holds DOTA labels. Empty if it has no row that tells.
[[nodiscard]] std::optional<bool> looks_like_dota_labels(const std::filesystem::path& file);
/// Whether a file is named Task1_*.
[[nodiscard]] bool is_dota_results_name(std::string_view file);

/// `files` are relative to `folder`. Image ids are stems, and category ids the classes' names.
[[nodiscard]] Table read_dota_labels(const std::filesystem::path& folder,
                                     const std::vector<std::string>& files, size_t threads,
                                     Problems* problems);
[[nodiscard]] Table read_dota_results(const std::filesystem::path& folder,
                                      const std::vector<std::string>& files, size_t threads);

/// One file of either kind. The first returns the line of a row that is too short to use, or 0.
size_t read_dota_label_rows(TextRows& rows, uint32_t image, Table& table,
                            Problems* problems = nullptr);
void read_dota_result_rows(TextRows& rows, const Id& category, Table& table);

}  // namespace boresight::detail

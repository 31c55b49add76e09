#include "boresight/formats/jhmdb.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/io/file_names.h"
#include "boresight/io/mat.h"
#include "boresight/io/text_rows.h"

namespace boresight::detail {

std::vector<std::string> read_jhmdb_split(const std::filesystem::path& path, bool training) {
  const std::string text = read_text(path);
  std::vector<std::string> videos;
  // The videos' names hold commas and semicolons, and some start with #.
  for (TextRows row(text, path.native(), TextRows::kLiteralLines); row.next();) {
    const std::string_view line = row[0];
    std::string_view name = line.substr(0, line.find_last_of(" \t"));
    const std::string_view side = line.substr(std::min(name.size() + 1, line.size()));
    name = name.substr(0, name.find_last_not_of(" \t") + 1);
    if (!has_suffix(name, ".avi") || (side != "0" && side != "1" && side != "2")) {
      row.refuse(
          str("found {}; write VIDEO.avi and then 1 for training, or 2 for testing", quote(line)));
    }
    if (side == (training ? "1" : "2")) videos.emplace_back(stem_of(name));
  }
  return videos;
}

PuppetBoxes read_puppet_boxes(const std::filesystem::path& path) {
  const MatArray masks = std::move(read_mat(path, {"part_mask"})[0]);
  if (masks.numbers.empty()) {
    fail(
        "{}: part_mask holds no numbers; it needs a mask for each frame, as [height, width, "
        "frames]",
        printable(path.native()));
  }
  PuppetBoxes puppet{{static_cast<int>(masks.columns), static_cast<int>(masks.rows)}};
  const auto is_set = [](double value) { return value > 0; };
  for (std::span<const double> rest = masks.numbers; !rest.empty();) {
    auto& box = puppet.boxes.emplace_back();
    for (size_t x = 1; x <= masks.columns; ++x, rest = rest.subspan(masks.rows)) {
      const std::span<const double> column = rest.first(masks.rows);
      const auto first = std::ranges::find_if(column, is_set);
      if (first == column.end()) continue;
      const auto top = static_cast<double>(first - column.begin() + 1);
      const auto bottom =
          static_cast<double>(column.rend() - std::find_if(column.rbegin(), column.rend(), is_set));
      const auto right = static_cast<double>(x);
      box =
          box ? std::array{(*box)[0], std::min((*box)[1], top), right, std::max((*box)[3], bottom)}
              : std::array{right, top, right, bottom};
    }
  }
  return puppet;
}

}  // namespace boresight::detail

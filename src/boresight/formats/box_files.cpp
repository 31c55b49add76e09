#include "boresight/formats/box_files.h"

#include "boresight/core/text.h"
#include "boresight/formats/text_folder.h"

namespace boresight::detail {
namespace {

void read_box_row(const TextRows& rows, Side side, uint32_t image, Table& table) {
  const bool truth = side == Side::kTruth;
  const bool difficult = truth && rows[rows.size() - 1] == "difficult";
  const size_t numbers = truth ? 4 : 5;
  // A name may have spaces in it.
  size_t words = 1;
  while (words + numbers + int{difficult} < rows.size() && !rows.is_number(words)) ++words;
  const size_t fields = words + numbers + int{difficult};
  rows.require(fields, fields, truth ? "class x1 y1 x2 y2" : "class score x1 y1 x2 y2");

  uint32_t category = 0;
  if (words == 1 && rows.is_number(0)) {
    category = table.intern_category(rows.integer(0, "the class"));
  } else {
    std::string name(rows[0]);
    if (name.empty()) rows.refuse("the class is empty; give every row one");
    for (size_t word = 1; word < words; ++word) name.append(" ").append(rows[word]);
    category = table.intern_category(Id(name));
  }
  if (!truth) table.score.push_back(rows.number(words, "the score"));
  const size_t at = words + numbers - 4;
  table.add_row(image, category,
                {rows.number(at, "x1"), rows.number(at + 1, "y1"), rows.number(at + 2, "x2"),
                 rows.number(at + 3, "y2")},
                difficult ? kIgnore : 0);
  if (truth) table.line.push_back(rows.line());
}

}  // namespace

Table read_box_files(const std::filesystem::path& folder, const std::vector<std::string>& files,
                     Side side, size_t threads, const std::function<Id(std::string_view)>& id_of) {
  const bool truth = side == Side::kTruth;
  const std::string prefix = (folder / "").native();
  Table table =
      read_text_files(folder, files, threads, [&](size_t file, TextRows& rows, Table& part) {
        const uint32_t image = part.intern_image(id_of(files[file]));
        part.images[image].listed = true;
        if (truth) part.images[image].label_file = prefix + files[file];
        rows.skip_header(truth ? "class x1 y1 x2 y2" : "class score x1 y1 x2 y2", truth ? 5 : 6);
        while (rows.next()) read_box_row(rows, side, image, part);
      });
  for (size_t file = 0; table.images.size() != files.size(); ++file) {
    if (table.image_ids.find(id_of(files[file])) == file) continue;
    fail("{}: {} is the second file for image {}; remove one of them", table.source,
         quote(files[file]), show(id_of(files[file])));
  }
  table.boxes_are_corners = true;
  for (CategoryInfo& category : table.categories) category.listed = truth;
  return table;
}

std::vector<std::string> read_name_list(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  std::vector<std::string> names;
  for (TextRows rows(text, path.native(), TextRows::kSpaces); rows.next();)
    names.emplace_back(rows[0]);
  if (names.empty())
    fail("{}: the list is empty; put a name on each line", printable(path.native()));
  return names;
}

}  // namespace boresight::detail

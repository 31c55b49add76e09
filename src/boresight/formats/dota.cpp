#include "boresight/formats/dota.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/formats/text_folder.h"
#include "boresight/geometry/quad.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kDotaLabelColumns = "x1 y1 x2 y2 x3 y3 x4 y4 class difficult";
constexpr std::string_view kDotaResultColumns = "image score x1 y1 x2 y2 x3 y3 x4 y4";
constexpr std::string_view kTaskPrefix = "task1_";

// "imagesource:GoogleEarth", "gsd:0.146".
bool is_dota_metadata(const TextRows& rows) {
  return rows.size() <= kQuadNumbers && rows[0].find(':') != std::string_view::npos;
}

void add_quad_row(const TextRows& rows, size_t first, uint32_t image, uint32_t category,
                  uint8_t flags, Table& table) {
  const std::span<double> quad = table.arena.allocate<double>(kQuadNumbers);
  for (size_t i = 0; i < kQuadNumbers; ++i) quad[i] = rows.number(first + i, "a coordinate");
  const Corners bounds = quad_bounds(quad);
  table.add_row(image, category, {bounds.x1, bounds.y1, bounds.x2, bounds.y2}, flags);
  table.quad.emplace_back(quad);
}

}  // namespace

std::optional<bool> looks_like_dota_labels(const std::filesystem::path& file) {
  const std::string text = read_text(file);
  for (TextRows rows(text, file.native(), TextRows::kSpaces); rows.next();) {
    if (rows[0].starts_with("imagesource:") || rows[0].starts_with("gsd:")) return true;
    // YOLO's rows are all numbers, and DOTA's name their class.
    if (rows.size() >= 5 && rows.is_number(1))
      return rows.size() > kQuadNumbers && rows.is_number(0) && !rows.is_number(kQuadNumbers);
  }
  return std::nullopt;
}

bool is_dota_results_name(std::string_view file) {
  return lower_case(std::string(stem_of(file))).starts_with(kTaskPrefix);
}

size_t read_dota_label_rows(TextRows& rows, uint32_t image, Table& table, Problems* problems) {
  size_t short_line = 0;
  rows.skip_header(kDotaLabelColumns, kQuadNumbers + 1);
  while (rows.next()) {
    if (is_dota_metadata(rows)) continue;
    if (rows.size() <= kQuadNumbers) {
      if (short_line == 0) short_line = rows.line();
      continue;
    }
    attempt(problems, Problems::kBadLabel, [&] {
      rows.require(kQuadNumbers + 1, kQuadNumbers + 2, kDotaLabelColumns);
      const bool difficult = rows.size() > kQuadNumbers + 1 && rows.integer(9, "difficult") != 0;
      const uint32_t category = table.intern_category(Id(std::string(rows[kQuadNumbers])));
      add_quad_row(rows, 0, image, category, difficult ? kIgnore : 0, table);
      table.line.push_back(rows.line());
    });
  }
  return short_line;
}

void read_dota_result_rows(TextRows& rows, const Id& category, Table& table) {
  std::string name;
  uint32_t image = kNone;
  uint32_t index = kNone;
  rows.skip_header(kDotaResultColumns, 2 + kQuadNumbers);
  while (rows.next()) {
    rows.require(2 + kQuadNumbers, 2 + kQuadNumbers, kDotaResultColumns);
    if (index == kNone) index = table.intern_category(category);
    if (image == kNone || rows[0] != name) image = table.intern_image(Id(name = rows[0]));
    const double score = rows.number(1, "the score");
    add_quad_row(rows, 2, image, index, 0, table);
    table.score.push_back(score);
  }
}

Table read_dota_labels(const std::filesystem::path& folder, const std::vector<std::string>& files,
                       size_t threads, Problems* problems) {
  std::vector<size_t> short_lines(files.size());
  Table table = read_text_files(folder, files, threads, [&](size_t i, TextRows& rows, Table& part) {
    const Id image = std::string(stem_of(files[i]));
    part.list_image(image).label_file = folder / files[i];
    short_lines[i] = read_dota_label_rows(rows, part.intern_image(image), part, problems);
  });
  if (table.images.size() != files.size())
    fail("{}: two files have the same name but for their ending; keep one", table.source);
  table.boxes_are_corners = table.named_by_file = true;
  const auto is_short = [](size_t line) { return line > 0; };
  if (const auto first = std::ranges::find_if(short_lines, is_short); first != short_lines.end()) {
    table.warnings.push_back(str(
        "{}: line {} is too short for \"{}\". As in the devkit such rows are passed over, in {}.",
        printable((folder / files[first - short_lines.begin()]).native()), *first,
        kDotaLabelColumns, counted(std::ranges::count_if(short_lines, is_short), "file")));
  }
  return table;
}

Table read_dota_results(const std::filesystem::path& folder, const std::vector<std::string>& files,
                        size_t threads) {
  IdIndex classes;
  for (size_t i = 0; i < files.size(); ++i) {
    const uint32_t first =
        classes.intern(std::string(stem_of(files[i]).substr(kTaskPrefix.size())));
    if (first != i) {
      fail("{}: {} and {} hold the same class; keep one", printable(folder.native()),
           quote(files[first]), quote(files[i]));
    }
  }
  Table table = read_text_files(folder, files, threads, [&](size_t i, TextRows& rows, Table& part) {
    read_dota_result_rows(rows, classes[i], part);
  });
  table.boxes_are_corners = table.named_by_file = true;
  return table;
}

}  // namespace boresight::detail

// A check's result as JSON, as CSV and as text.
#include <algorithm>

#include "boresight/check/layout.h"
#include "boresight/core/json_writer.h"
#include "boresight/core/text.h"
#include "boresight/io/csv_writer.h"

namespace boresight::detail {
namespace {

constexpr size_t kCasesInText = 5;
constexpr size_t kClassesInText = 20;
constexpr size_t kSuspectsInText = 10;

// A column for each split. Of many classes, the commonest and the rarest are shown.
std::string counts_table(const DatasetStatistics& all) {
  std::vector<const ClassCounts*> classes;
  for (const ClassCounts& one : all.classes) classes.push_back(&one);
  std::ranges::stable_sort(classes, std::greater(), &ClassCounts::objects);
  const size_t hidden = classes.size() - std::min(classes.size(), kClassesInText);
  std::string text;
  const auto row = [&](const std::string& title, const auto& cell) {
    text += str(" {:<24}", title);
    for (size_t i = 0; i < all.splits.size(); ++i)
      text += str(" {:>{}}", cell(i), std::max<size_t>(all.splits[i].name.size(), 8));
    text += '\n';
  };
  row("", [&](size_t i) { return printable(all.splits[i].name); });
  row("images", [&](size_t i) { return all.splits[i].images; });
  row("  without objects", [&](size_t i) { return all.splits[i].images_without_objects; });
  row("objects", [&](size_t i) { return all.splits[i].objects; });
  for (size_t at = 0; at < classes.size(); ++at) {
    if (at == kClassesInText / 2 && hidden > 0) {
      text += str("   ({})\n", counted(hidden, "more class", "more classes"));
      at += hidden;
    }
    row("  " + printable(classes[at]->name),
        [&](size_t i) { return classes[at]->objects_by_split[i]; });
  }
  return text;
}

std::string sizes_text(const DatasetStatistics& all) {
  std::string text;
  const auto [small, medium, large] = all.object_sizes;
  if (small + medium + large > 0)
    text += str("Objects by size: {} small, {} medium, {} large\n", small, medium, large);
  std::vector<std::string> sizes;
  for (const auto& [size, count] : all.image_sizes) {
    if (sizes.size() == 3) {
      sizes.push_back("and " + counted(all.image_sizes.size() - 3, "other size"));
      break;
    }
    sizes.push_back(str("{} of {} x {}", count, size.width, size.height));
  }
  return sizes.empty() ? text : text + str("Images by size: {}\n", joined(sizes));
}

std::string suspects_text(std::span<const Suspect> suspects) {
  if (suspects.empty()) return "\nThe results put no label in doubt.\n";
  std::string text = str("\nSuspect labels ({}), the likeliest first:\n", suspects.size());
  for (const Suspect& one : suspects.first(std::min(suspects.size(), kSuspectsInText))) {
    text += str("  {:.2f}  {:<8}  {}: {}\n", one.score, Suspect::kKindNames[one.kind],
                one.file_name.empty() ? "image " + show(one.image_id) : printable(one.file_name),
                printable(one.finding()));
  }
  if (suspects.size() <= kSuspectsInText) return text;
  return text +
         str("  and {} more, which the JSON and the CSV list\n", suspects.size() - kSuspectsInText);
}

}  // namespace

std::string Suspect::finding() const {
  if (kind == kMissing) return str("no label, found {} ({:.2f})", found.category, found_score);
  if (kind == kClass)
    return str("labelled {}, found {} ({:.2f})", label.category, found.category, found_score);
  return str("{}, found at IoU {:.2f} ({:.2f})", label.category, box_iou(found.box, label.box),
             found_score);
}

std::string DatasetCheck::suspects_csv() const {
  CsvWriter csv;
  for (const std::string& name :
       split("file_name image_id kind score category_id category x y w h found_category_id "
             "found_category found_x found_y found_w found_h found_score annotation_id where",
             ' '))
    csv.value(name);
  csv.end_row();
  for (const Suspect& one : suspects) {
    csv.value(one.file_name)
        .value(one.image_id)
        .value(Suspect::kKindNames[one.kind])
        .value(one.score);
    for (const auto& [id, name, box] : {one.label, one.found})
      csv.value(id).value(name).value(box.x).value(box.y).value(box.w).value(box.h);
    csv.value(one.found_score).value(one.annotation_id).value(one.where).end_row();
  }
  return csv.take();
}

size_t DatasetCheck::problem_count() const {
  size_t count = 0;
  for (const auto& cases : problems) count += cases.size();
  return count;
}

std::string DatasetCheck::to_json() const {
  JsonWriter json;
  write_check(json, *this);
  return json.take();
}

std::string DatasetCheck::table() const {
  std::string text = counts_table(statistics) + '\n' + sizes_text(statistics);
  for (size_t kind = 0; kind < problems.size(); ++kind) {
    const std::vector<ProblemCase>& cases = problems[kind];
    if (cases.empty()) continue;
    text +=
        str("\n{} ({}): {}\n", kProblemTexts[kind].name, cases.size(), kProblemTexts[kind].meaning);
    for (size_t i = 0; i < std::min(cases.size(), kCasesInText); ++i)
      text += str("  {}\n", cases[i].message);
    if (cases.size() > kCasesInText)
      text += str("  and {} more, which the JSON lists\n", cases.size() - kCasesInText);
  }
  if (has_results) text += suspects_text(suspects);
  const size_t count = problem_count();
  return text + str("\n{} in {}.\n", count == 0 ? "No problems" : counted(count, "problem"),
                    counted(statistics.images, "image"));
}

}  // namespace boresight::detail

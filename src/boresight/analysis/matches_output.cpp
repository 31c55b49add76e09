// Matches as CSV, as JSON and as text.
#include <algorithm>

#include "boresight/analysis/match_members.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/scores_json.h"
#include "boresight/core/text.h"
#include "boresight/io/csv_writer.h"

namespace boresight::detail {
namespace {

// Calls `visit(truth, counts)` for each row of the matrix, zeros included.
void for_each_matrix_row(const ConfusionMatrix& matrix, const auto& visit) {
  auto cell = matrix.cells.begin();
  for (size_t truth = 0; truth <= matrix.background; ++truth) {
    check_interrupt();
    std::vector<uint64_t> counts(matrix.background + 1);
    for (; cell != matrix.cells.end() && cell->truth == truth; ++cell)
      counts.at(cell->predicted) = cell->count;
    visit(truth, counts);
  }
}

std::string confusions_text(const Matches& matches) {
  constexpr size_t kShown = 5;
  std::vector<ConfusionMatrix::Cell> cells = matches.confusion.cells;
  std::erase_if(cells, [&](const auto& cell) {
    return cell.truth == cell.predicted ||
           std::max(cell.truth, cell.predicted) == matches.confusion.background;
  });
  std::ranges::stable_sort(cells, std::greater(), &ConfusionMatrix::Cell::count);
  std::string text = cells.empty() ? "" : "\n Most confused\n";
  for (size_t i = 0; i < std::min(cells.size(), kShown); ++i) {
    text += str(" {:>10}  {} taken for {}\n", cells[i].count,
                printable(matches.categories[cells[i].truth].name),
                printable(matches.categories[cells[i].predicted].name));
  }
  return text;
}

std::string calibration_text(const Calibration& calibration) {
  std::string text = str("\n Calibration error (D-ECE): {:.4f}\n {:<14} {:>10} {:>10} {:>10}\n",
                         calibration.error, "score", "detections", "mean score", "precision");
  for (const Calibration::Bin& bin : calibration.bins) {
    if (bin.detections == 0) continue;
    text += str(" {:<14} {:>10} {:>10.3f} {:>10.3f}\n", str("{:.3g} to {:.3g}", bin.low, bin.high),
                bin.detections, bin.mean_score, bin.precision);
  }
  return text;
}

}  // namespace

std::vector<std::string> confusion_classes(const Matches& matches) {
  std::vector<std::string> names;
  for (const Category& category : matches.categories) names.push_back(category.name);
  std::string last = "background";
  while (std::ranges::count(names, last) > 0) last = str("({})", last);
  names.push_back(last);
  return names;
}

}  // namespace boresight::detail

namespace boresight {

std::string Matches::to_csv() const {
  detail::CsvWriter csv;
  const bool has_shapes =
      std::ranges::any_of(rows, [](const Match& m) { return !m.shape.empty(); });
  for (const char* name :
       {"file_name", "image_id", "category_id", "category", "score", "x", "y", "w", "h", "outcome",
        "iou", "other_category_id", "other_category", "detection", "object", "annotation_id"})
    csv.value(name);
  if (has_shapes) csv.value("shape");
  csv.end_row();
  const Category none{detail::kClassless};
  for (size_t i = 0; const Match& row : rows) {
    if (i++ % 4096 == 0) detail::check_interrupt();
    const Category& own = categories[row.category];
    const Category& other = row.other_category ? categories[*row.other_category] : none;
    csv.value(images[row.image].file_name).value(images[row.image].id);
    csv.value(own.id).value(own.name).value(row.score);
    for (const double side : row.box_xywh) csv.value(side);
    csv.value(outcome_name(row.outcome)).value(row.iou).value(other.id).value(other.name);
    csv.value(row.detection).value(row.object).value(row.annotation_id);
    if (has_shapes) csv.value(row.shape);
    csv.end_row();
  }
  return csv.take();
}

std::string Matches::confusion_csv() const {
  detail::CsvWriter csv;
  const std::vector<std::string> names = detail::confusion_classes(*this);
  csv.value("truth");
  for (const std::string& name : names) csv.value(name);
  csv.end_row();
  detail::for_each_matrix_row(confusion, [&](size_t truth, const std::vector<uint64_t>& counts) {
    csv.value(names[truth]);
    for (const uint64_t count : counts) csv.value(count);
    csv.end_row();
  });
  return csv.take();
}

std::string Matches::to_json() const {
  detail::JsonWriter json;
  detail::write_score_members(json.begin_object(), scores);
  detail::write_members(json, *this);
  json.key("confusion").begin_array();
  detail::for_each_matrix_row(confusion, [&](size_t, const auto& counts) { json.array(counts); });
  return json.end_array().end_object().take();
}

std::string Matches::table() const {
  using namespace detail;
  std::string text =
      str(" Outcomes ({}{})\n", explained, min_score ? str(", from score {} up", *min_score) : "");
  for (const Outcome outcome : kOutcomes)
    text += str(" {:>10}  {}\n", count_of(*this, outcome), outcome_name(outcome));
  return text + confusions_text(*this) + (calibration ? calibration_text(*calibration) : "");
}

}  // namespace boresight

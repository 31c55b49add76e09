#include "boresight/analysis/matches.h"

#include <cmath>

#include "boresight/analysis/diagnosed_results.h"
#include "boresight/analysis/match_rows.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/dataset/annotation_ids.h"
#include "boresight/formats/coco_writer.h"

namespace boresight::detail {
namespace {

constexpr int kMostBins = 1000;

std::string shape_json(const Table& table, size_t row, ShapeColumn column) {
  JsonWriter json;
  if (column == ShapeColumn::kMask && table.has_mask(row)) write_mask(json, table.mask[row]);
  if (column == ShapeColumn::kKeypoints && !table.pose(row).empty()) json.array(table.pose(row));
  if (column == ShapeColumn::kQuad && !table.quad_at(row).empty()) json.array(table.quad_at(row));
  return json.take();
}

Match match_of(const MatchRow& row, const Table& truth, const Table& found, ShapeColumn column) {
  const auto index = [](uint32_t i) {
    return i == kNone ? std::nullopt : std::optional<size_t>(i);
  };
  const auto number = [](double x) { return std::isnan(x) ? std::nullopt : std::optional(x); };
  const bool missed = row.outcome == Outcome::kMissed;
  const Table& table = missed ? truth : found;
  const uint32_t own = missed ? row.object : row.detection;
  const Box box = table.xywh(own);
  return {
      .image = row.image,
      .category = row.category,
      .outcome = row.outcome,
      .score = number(row.score),
      .box_xywh = {box.x, box.y, box.w, box.h},
      .shape = shape_json(table, own, column),
      .iou = number(row.iou),
      .other_category = index(row.other_category),
      .detection = index(row.detection),
      .object = index(row.object),
      .annotation_id = row.object == kNone ? std::nullopt : annotation_id_of(truth, row.object)};
}

void add_calibration(Matches& result, std::span<const MatchRow> rows, int bins) {
  std::vector<Claim> claims;
  for (const MatchRow& row : rows) {
    if (row.outcome == Outcome::kMissed || row.outcome == Outcome::kIgnored) continue;
    const uint32_t hits = row.outcome == Outcome::kHit ? 1 : 0;
    claims.push_back({row.score, hits, 1 - hits});
  }
  result.calibration = calibration_of(claims, bins);
  if (!result.calibration && !claims.empty())
    result.scores.notes.emplace_back("There is no calibration, as not all scores are from 0 to 1.");
}

Matches matches_of(Evaluation& scored, const ResultSource& source, const MatchOptions& options) {
  const Truth& truth = scored.truth();
  const auto [found, scores, matched, images] = DiagnosedResults(scored, source);
  const std::vector<MatchRow> rows = match_rows(images, options.min_score);
  Matches result{.scores = scores, .min_score = options.min_score};
  result.explained = matched.recipe.views.front().name;
  for (size_t i = 0; i < matched.images.size(); ++i) {
    const uint32_t slot = matched.images[i]->slot;
    result.images.push_back({matched.ids[i], slot == kNone ? "" : truth.image(slot).file_name});
  }
  for (const Catalog::Class& category : truth.catalog.categories)
    result.categories.push_back({category.id, category.name, category.group});
  if (matched.recipe.class_agnostic) result.categories = {{kClassless, "object"}};
  const ShapeColumn column = shape_kind(scored.settings()).column;
  result.rows.reserve(rows.size());
  for (const MatchRow& row : rows) {
    if (result.rows.size() % 4096 == 0) check_interrupt();
    result.rows.push_back(match_of(row, truth.table, found.table, column));
  }
  result.confusion = confusion_matrix(rows, result.categories.size());
  add_calibration(result, rows, options.bins);
  return result;
}

}  // namespace
}  // namespace boresight::detail

namespace boresight {

std::string_view outcome_name(Outcome outcome) {
  if (outcome == Outcome::kHit) return "hit";
  if (outcome == Outcome::kIgnored) return "ignored";
  return detail::kFaultNames.at(static_cast<size_t>(outcome));
}

Matches matches(const std::variant<std::filesystem::path, GroundTruth>& ground_truth,
                const std::variant<std::filesystem::path, Detections>& results,
                const Settings& settings, const MatchOptions& options) {
  using namespace detail;
  if (options.bins < 1 || options.bins > kMostBins)
    fail("`bins` is {}; give from 1 to {}", options.bins, kMostBins);
  if (options.min_score && !std::isfinite(*options.min_score))
    fail("`min_score` is {}; give a finite number", *options.min_score);
  const Evaluator evaluator = std::visit(
      [&](const auto& truth) { return Evaluator(truth, settings, options.threads); }, ground_truth);
  Evaluation& scored = Evaluation::of(evaluator);
  const Protocol& protocol = scored.protocol();
  if (!protocol.similarity(scored.truth()) || protocol.recipe(scored.catalog()).views.empty()) {
    fail("the protocol {} does not match detections to objects one by one; `report` explains it",
         setting<std::string>(scored.settings(), "protocol"));
  }
  return matches_of(scored, results, options);
}

}  // namespace boresight

#include "boresight/analysis/page_rows.h"

#include <algorithm>
#include <cmath>

#include "boresight/analysis/match_rows.h"
#include "boresight/analysis/members.h"

namespace boresight::detail {
namespace {

constexpr double kNoScoreYet = std::numeric_limits<double>::quiet_NaN();

// The threshold of a model without detections keeps none.
double threshold_of(const Findings& findings) {
  return findings.best->threshold.value_or(std::numeric_limits<double>::infinity());
}

PageRow row_from(const Table& table, uint32_t source, uint32_t image, uint32_t category,
                 uint8_t kind) {
  return {.image = image,
          .category = category,
          .kind = kind,
          .source = source,
          .size = std::sqrt(std::abs(table.area_of(source))),
          .box = table.xywh(source)};
}

class RowCollector {
 public:
  RowCollector(const Findings& findings, PageRows& page)
      : truth_(findings.truth), page_(page), object_of_row_(truth_.table.size(), kNone) {
    const std::vector<uint32_t> images = places_of(findings);
    for (size_t i = 0; i < images.size(); ++i) {
      for (const DiagnosedImage::Object& object : findings.diagnosed[i].objects) {
        objects.push_back(row_from(truth_.table, object.row, images[i], object.category,
                                   object.counted ? kObjectRow : kIgnoredObjectRow));
        objects.back().score = kNoScoreYet;
      }
    }
    std::ranges::stable_sort(objects, std::greater(), &PageRow::size);
    for (uint32_t i = 0; i < objects.size(); ++i) object_of_row_[objects[i].source] = i;
  }

  // The page's image for each of the findings'.
  std::vector<uint32_t> places_of(const Findings& findings) {
    std::vector<uint32_t> places;
    for (const Id& id : findings.ids) {
      places.push_back(ids_.intern(id));
      if (places.back() < page_.images.size()) continue;
      const uint32_t source = truth_.table.image_ids.find(id);
      const bool is_named = source != kNone && !truth_.table.images[source].file_name.empty();
      page_.images.push_back(
          {id, is_named ? truth_.table.images[source].file_name : id.str(), source});
    }
    return places;
  }

  std::vector<PageRow> detections_of(const Findings& findings) {
    const std::vector<uint32_t> images = places_of(findings);
    std::vector<PageRow> rows;
    for (const MatchRow& match : match_rows(findings.diagnosed)) {
      if (match.outcome == Outcome::kMissed || match.outcome == Outcome::kIgnored) continue;
      const auto kind =
          match.outcome == Outcome::kHit ? uint8_t{kHitRow} : static_cast<uint8_t>(match.outcome);
      PageRow& row = rows.emplace_back(row_from(findings.found->table, match.detection,
                                                images[match.image], match.category, kind));
      row.object = match.object == kNone ? kNone : object_of_row_[match.object];
      row.score = match.score;
      row.iou = std::isnan(match.iou) ? 0 : match.iou;
    }
    std::ranges::stable_sort(rows, std::greater(), &PageRow::score);
    return rows;
  }

  [[nodiscard]] uint32_t object_of(uint32_t row) const { return object_of_row_[row]; }
  [[nodiscard]] uint32_t image_of(const Id& id) const { return ids_.find(id); }

  std::vector<PageRow> objects;

 private:
  const Truth& truth_;
  PageRows& page_;
  IdIndex ids_;
  std::vector<uint32_t> object_of_row_;
};

// Gives the objects the scores and IoU of the detections that found them, or nearly did.
void score_objects(const Findings& findings, RowCollector& collector, PageRows& page) {
  page.near_scores.assign(collector.objects.size(), kNoScoreYet);
  for (const DiagnosedImage& image : findings.diagnosed) {
    for (const DiagnosedImage::Detection& detection : image.detections) {
      if (detection.object == kNone || detection.fault > kLocation) continue;
      double& score = page.near_scores[collector.object_of(image.objects[detection.object].row)];
      score = std::fmax(score, detection.claim.score);
    }
  }
  for (const PageRow& row : page.rows) {
    if (row.object == kNone || (row.kind != kHitRow && row.kind > kLocation)) continue;
    PageRow& object = collector.objects[row.object];
    if (!std::isnan(object.score)) continue;
    if (row.kind == kHitRow) object.score = row.score;
    if (row.kind == kHitRow || object.iou == 0) object.iou = row.iou;
  }
}

void add_matrix(const Findings& findings, const RowCollector& collector, PageRows& page) {
  const std::vector<MatchRow> kept = match_rows(findings.diagnosed, page.threshold);
  page.matrix = confusion_matrix(kept, page.class_names.size()).cells;
  std::vector<bool> is_paired(page.results[0]->size());
  for (const MatchRow& match : kept) {
    if (match.confused && match.outcome == Outcome::kMissed) {
      page.paired.push_back(page.first_object + collector.object_of(match.object));
    } else if (match.confused) {
      is_paired[match.detection] = true;
    }
  }
  for (uint32_t i = 0; i < page.first_object; ++i) {
    if (is_paired[page.rows[i].source]) page.paired.push_back(i);
  }
}

}  // namespace

PageRows detection_rows(const Findings& findings, const Findings* rival) {
  PageRows page{.threshold = threshold_of(findings),
                .truth = &findings.truth.table,
                .results = {&findings.found->table},
                .in_pixels = findings.truth.catalog.in_pixels};
  for (size_t i = 0; i < findings.classes.size(); ++i)
    page.class_names.push_back(class_name(findings, i));
  RowCollector collector(findings, page);
  page.rows = collector.detections_of(findings);
  score_objects(findings, collector, page);
  page.first_object = page.rows.size();
  page.rows.insert(page.rows.end(), collector.objects.begin(), collector.objects.end());
  page.first_rival = page.rows.size();
  add_matrix(findings, collector, page);
  for (const WorstImage& image : findings.worst) page.worst.push_back(collector.image_of(image.id));
  if (rival == nullptr) return page;

  // Below its threshold, only the second model's closest detection of each object is of interest.
  page.results[1] = &rival->found->table;
  std::vector<bool> has_attempt(collector.objects.size());
  for (const PageRow& row : collector.detections_of(*rival)) {
    const bool is_attempt =
        row.kind <= kLocation && row.object != kNone && !has_attempt[row.object];
    if (is_attempt) has_attempt[row.object] = true;
    if (is_attempt || row.kind == kHitRow || row.score >= threshold_of(*rival))
      page.rows.push_back(row);
  }
  page.changes = changes_of(page, threshold_of(*rival));
  return page;
}

}  // namespace boresight::detail

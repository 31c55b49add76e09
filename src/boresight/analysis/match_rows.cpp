#include "boresight/analysis/match_rows.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "boresight/core/parallel.h"

namespace boresight::detail {
namespace {

static_assert(static_cast<int>(Outcome::kClass) == kWrongClass &&
              static_cast<int>(Outcome::kMissed) == kMissed);

Outcome outcome_of(const DiagnosedImage::Detection& detection) {
  if (detection.claim.hits > 0) return Outcome::kHit;
  return detection.claim.false_alarms > 0 ? static_cast<Outcome>(detection.fault)
                                          : Outcome::kIgnored;
}

void add_match_rows(const DiagnosedImage& image, uint32_t place, double min_score,
                    std::vector<MatchRow>& rows) {
  const auto& detections = image.detections;
  const size_t kept = std::ranges::partition_point(
                          detections, [&](const auto& d) { return d.claim.score >= min_score; }) -
                      detections.begin();
  const auto is_confusion = [&](uint32_t i) {
    return i != kNone && outcome_of(detections[i]) == Outcome::kClass;
  };
  // For each missed object: its best detection of another class, or else the best near it.
  std::vector<uint32_t> partner(image.objects.size(), kNone);
  for (uint32_t i = 0; i < kept; ++i) {
    const auto& detection = detections[i];
    if (detection.fault != kWrongClass && detection.fault != kLocation) continue;
    if (image.objects[detection.object].taken_by < kept) continue;
    uint32_t& best = partner[detection.object];
    if (best == kNone || (is_confusion(i) && !is_confusion(best))) best = i;
  }
  for (uint32_t i = 0; i < kept; ++i) {
    const auto& detection = detections[i];
    MatchRow row{place, detection.category,    kNone, detection.row, kNone, outcome_of(detection),
                 false, detection.claim.score, NAN};
    if (detection.object != kNone && row.outcome != Outcome::kIgnored) {
      row.other_category = image.objects[detection.object].category;
      row.object = image.objects[detection.object].row;
      row.confused = partner[detection.object] == i && is_confusion(i);
      row.iou = detection.similarity;
    }
    rows.push_back(row);
  }
  for (size_t i = 0; i < image.objects.size(); ++i) {
    const auto& object = image.objects[i];
    if (!object.counted || object.taken_by < kept) continue;
    MatchRow row{place,
                 object.category,
                 kNone,
                 kNone,
                 object.row,
                 Outcome::kMissed,
                 is_confusion(partner[i]),
                 NAN,
                 NAN};
    if (partner[i] != kNone) {
      row.other_category = detections[partner[i]].category;
      row.detection = detections[partner[i]].row;
      row.iou = detections[partner[i]].similarity;
    }
    rows.push_back(row);
  }
}

}  // namespace

std::vector<DiagnosedImage> diagnose_images(const Evaluation& scored, const Intake& found,
                                            const Matched& matched) {
  std::vector<DiagnosedImage> images(matched.images.size());
  std::vector<std::optional<Diagnoser>> workers(scored.threads());
  parallel_for(images.size(), scored.threads(), [&](size_t i, size_t worker) {
    if (!workers[worker])
      workers[worker].emplace(scored.truth(), found, scored.protocol(), matched.recipe);
    images[i] = workers[worker]->diagnose(matched.images[i]->slot,
                                          found.table.image_ids.find(matched.ids[i]));
  });
  return images;
}

std::vector<MatchRow> match_rows(std::span<const DiagnosedImage> images,
                                 std::optional<double> min_score) {
  std::vector<MatchRow> rows;
  for (uint32_t i = 0; i < images.size(); ++i)
    add_match_rows(images[i], i, min_score.value_or(-INFINITY), rows);
  return rows;
}

ConfusionMatrix confusion_matrix(std::span<const MatchRow> rows, size_t categories) {
  std::map<std::pair<size_t, size_t>, uint64_t> counts;
  for (const MatchRow& row : rows) {
    if (row.outcome == Outcome::kMissed) {
      if (!row.confused) ++counts[{row.category, categories}];
    } else if (row.outcome != Outcome::kIgnored) {
      const bool on_object = row.outcome == Outcome::kHit || row.confused;
      ++counts[{on_object ? row.other_category : categories, row.category}];
    }
  }
  ConfusionMatrix matrix{categories};
  for (const auto& [cell, count] : counts) matrix.cells.push_back({cell.first, cell.second, count});
  return matrix;
}

std::optional<Calibration> calibration_of(std::span<const Claim> claims, int bins) {
  Calibration result;
  const double step = 1.0 / bins;  // The edges are numpy.linspace's, which the references use.
  for (int i = 0; i < bins; ++i)
    result.bins.push_back({i * step, i + 1 < bins ? (i + 1) * step : 1});
  uint64_t total = 0;
  for (const Claim& claim : claims) {
    if (claim.hits + claim.false_alarms == 0) continue;
    if (!(claim.score >= 0 && claim.score <= 1)) return std::nullopt;
    Calibration::Bin& bin =
        *(std::ranges::upper_bound(result.bins, claim.score, {}, &Calibration::Bin::low) - 1);
    ++bin.detections;
    bin.mean_score += claim.score;
    bin.precision += claim.hits;
    ++total;
  }
  if (total == 0) return std::nullopt;
  for (Calibration::Bin& bin : result.bins) {
    result.error += std::abs(bin.precision - bin.mean_score) / static_cast<double>(total);
    const double count = bin.detections > 0 ? static_cast<double>(bin.detections) : NAN;
    bin.mean_score /= count;
    bin.precision /= count;
  }
  return result;
}

}  // namespace boresight::detail

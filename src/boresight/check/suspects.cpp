#include "boresight/check/suspects.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "boresight/core/text.h"
#include "boresight/dataset/annotation_ids.h"
#include "boresight/dataset/splits.h"

namespace boresight::detail {
namespace {

constexpr double kLeastSuspicion = 0.02;

// A logistic regression for each kind, over Evidence::values. `./run bench labels --fit` gives
// them.
constexpr std::array<std::array<double, kEvidenceSize>, 3> kEvidenceWeights = {{
    {-2.94, 1.12, -2.52, -3.06, -2.17, -0.85, 0.05, -0.59, 0.36, 0.05, 0.00},
    {-11.36, 0.47, 2.21, -1.19, -0.91, -0.62, -0.41, -1.59, 0.66, -0.18, -5.58},
    {-6.10, 0.46, 0.40, -8.89, -1.53, -1.50, -0.66, -1.15, -0.30, 0.11, 0.00},
}};

double suspicion_of(const Evidence& evidence) {
  const auto& weights = kEvidenceWeights[evidence.kind];
  return 1 / (1 + std::exp(-std::inner_product(weights.begin(), weights.end(),
                                               evidence.values.begin(), 0.0)));
}

Suspect suspect_of(const Evidence& evidence, const Truth& truth, const DiagnosedResults& results) {
  const DiagnosedImage& image = results.images[evidence.image];
  const DiagnosedImage::Detection& detection = image.detections[evidence.detection];
  const uint32_t slot = results.matched.images[evidence.image]->slot;
  const auto shape = [&](uint32_t category, const Box& box) {
    const Catalog::Class& named = truth.catalog.categories[category];
    return Suspect::Shape{named.id, named.name, box};
  };
  const Suspect::Shape found = shape(detection.category, results.found.table.xywh(detection.row));
  Suspect suspect{.kind = evidence.kind,
                  .score = suspicion_of(evidence),
                  .image_id = truth.catalog.images[slot],
                  .file_name = truth.image(slot).file_name,
                  .label = found,
                  .found = found,
                  .found_score = detection.claim.score};
  if (evidence.object == kNone) return suspect;
  const DiagnosedImage::Object& object = image.objects[evidence.object];
  suspect.label = shape(object.category, truth.table.xywh(object.row));
  suspect.annotation_id = annotation_id_of(truth.table, object.row);
  suspect.where = truth.table.where(object.row);
  return suspect;
}

// Each label and each detection stands for one suspect at most: its likeliest.
std::vector<Evidence> likeliest_of(const std::vector<Evidence>& all) {
  std::vector<std::pair<double, const Evidence*>> ranked;
  for (const Evidence& one : all) {
    if (const double score = suspicion_of(one); score >= kLeastSuspicion)
      ranked.emplace_back(score, &one);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::set<std::pair<uint32_t, uint32_t>> objects, detections;
  std::vector<Evidence> kept;
  for (const auto& [score, one] : ranked) {
    if (objects.contains({one->image, one->object}) ||
        !detections.emplace(one->image, one->detection).second)
      continue;
    if (one->object != kNone) objects.emplace(one->image, one->object);
    kept.push_back(*one);
  }
  return kept;
}

// COCO's matching of boxes at IoU 0.5, of every detection.
Settings matching_settings(const Settings& given) {
  Settings settings = {{"protocol", "coco"},
                       {"iou_thresholds", "0.5"},
                       {"max_dets", "1000000000"},
                       {"honour_ignore", true}};
  for (const SettingSpec& spec : result_settings()) {
    if (const auto found = given.find(spec.name); found != given.end()) settings.insert(*found);
  }
  if (const auto names = given.find("names"); names != given.end()) settings.insert(*names);
  return settings;
}

void add_suspects_of(const CheckedSplit& split, const ResultSource& source,
                     const Settings& settings, size_t threads, DatasetCheck& result) {
  Evaluation scored(split.truth, matching_settings(settings), static_cast<int>(threads));
  const Truth& truth = scored.truth();
  const DiagnosedResults results(scored, source);
  const std::vector<Evidence> all = gather_evidence(truth, results, threads);
  for (const Evidence& evidence : likeliest_of(all)) {
    Suspect& suspect = result.suspects.emplace_back(suspect_of(evidence, truth, results));
    const uint32_t image = split.truth.image_ids.find(suspect.image_id);
    if (split.pictures.at(image).found) suspect.picture = split.pictures[image].path;
  }
  // The dataset's own faults are among the problems already.
  for (const std::string& warning : results.scores.warnings) {
    if (std::ranges::count(truth.catalog.warnings, warning) == 0)
      result.warnings.push_back(warning);
  }
  std::ranges::copy(results.found.table.notes, std::back_inserter(result.notes));
  constexpr double kWeakModel = 0.1;
  if (const auto ap = results.scores.metrics.front().value; ap && *ap < kWeakModel) {
    result.warnings.push_back(
        str("The results have an AP50 of only {:.3f} on {}, so the suspects are mostly the model's "
            "mistakes. Check that they are of this split, with its classes.",
            *ap, quote(split.name)));
  }
}

}  // namespace

std::vector<SettingSpec> result_settings() {
  std::vector<SettingSpec> specs = choose_protocol({}).settings;
  std::erase_if(specs, [](const SettingSpec& spec) {
    return spec.name != "result_classes" && spec.name != "result_boxes" &&
           spec.name != "normalised" && spec.name != "confidence_first";
  });
  return specs;
}

std::vector<std::pair<Suspect, Evidence>> label_evidence(Table truth, const ResultSource& source) {
  Evaluation scored(std::move(truth), matching_settings({}), 1);
  const DiagnosedResults results(scored, source);
  std::vector<std::pair<Suspect, Evidence>> all;
  for (const Evidence& evidence : gather_evidence(scored.truth(), results, 1))
    all.emplace_back(suspect_of(evidence, scored.truth(), results), evidence);
  return all;
}

void find_suspects(std::span<const CheckedSplit> splits, const ResultSource& results,
                   const Settings& settings, size_t threads, DatasetCheck& result) {
  std::vector<const CheckedSplit*> order;
  for (const CheckedSplit& split : splits) order.push_back(&split);
  std::ranges::stable_partition(order,
                                [](const auto* split) { return split_kind(split->name) == "val"; });
  std::exception_ptr first_error;
  for (const CheckedSplit* split : order) {
    try {
      add_suspects_of(*split, results, settings, threads, result);
    } catch (const InvalidInput&) {
      if (!first_error) first_error = std::current_exception();
      continue;
    }
    result.has_results = true;
    if (splits.size() > 1) {
      result.notes.push_back(
          str("The results are compared with the split {}. Give `split` for another.",
              quote(split->name)));
    }
    return;
  }
  std::rethrow_exception(first_error);
}

}  // namespace boresight::detail

// Overlaps and surface distances, case by case and label by label, as in medical imaging.
#include <algorithm>
#include <cmath>
#include <map>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/io/file_names.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/map_protocol.h"
#include "boresight/protocols/registry.h"
#include "boresight/segmentation/overlaps.h"
#include "boresight/segmentation/surface_distances.h"

namespace boresight::detail {
namespace {

// One label of one case, which is on one side or on both.
struct LabelResult {
  int64_t label = 0;
  uint64_t truth = 0;  // Voxels.
  uint64_t predicted = 0;
  uint64_t both = 0;
  SurfaceDistances surface;  // If a side is empty, every distance is the volume's diagonal.
};
using CaseResults = MapRecords<LabelResult>;

enum SurfaceNote { kWithoutSpacing, kOneSliceThick };
enum SurfaceMetric { kDice, kJaccard, kHd, kHd95, kAsd, kAssd, kNsd, kSurfaceMetrics };
constexpr const char* kSurfaceNames[] = {"Dice", "Jaccard", "HD", "HD95", "ASD", "ASSD", "NSD"};
constexpr bool is_distance(size_t metric) { return metric >= kHd && metric <= kAssd; }

SurfaceRules surface_rules_from(const Settings& settings) {
  const auto convention = setting<std::string>(settings, "convention");
  const SurfaceRules rules{convention == "monai"      ? SurfaceConvention::kMonai
                           : convention == "deepmind" ? SurfaceConvention::kDeepMind
                                                      : SurfaceConvention::kMedPy,
                           setting<double>(settings, "tolerance", SurfaceRules().tolerance)};
  if (rules.tolerance < 0) fail("`tolerance` is {}; give 0 or more", rules.tolerance);
  return rules;
}

class SurfaceProtocol : public ClassMapProtocol {
 public:
  explicit SurfaceProtocol(const Settings& settings)
      : ClassMapProtocol(settings),
        rules_(surface_rules_from(settings)),
        spacing_(setting<std::vector<double>>(settings, "spacing")),
        skips_empty_(setting<std::string>(settings, "empty") == "skip"),
        scores_background_(settings.contains("category_ids")) {}

  void score(const MapPair& pair, const Truth& /*truth*/, size_t threads,
             ImageMatches& out) const override {
    const std::vector<Overlap> overlaps = count_overlaps(pair.truth, pair.predicted);
    const auto state = std::make_shared<CaseResults>();
    state->truth_digest = digest_of_truth(overlaps);
    state->records = results_of(pair, overlaps);
    const std::vector<size_t>& shape = pair.truth.shape;
    const std::vector<double> spacing = spacing_of(pair);
    double diagonal = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      diagonal = std::hypot(diagonal, static_cast<double>(shape[axis]) * spacing[axis]);

    std::vector<int32_t> labels;
    for (const LabelResult& result : state->records)
      labels.push_back(static_cast<int32_t>(result.label));
    const std::vector<LabelEdges> true_masks = edges_by_label(pair.truth, labels, 1);
    const std::vector<LabelEdges> found_masks = edges_by_label(pair.predicted, labels, 1);
    parallel_for(labels.size(), threads, [&](size_t i, size_t) {
      state->records[i].surface =
          true_masks[i].empty() || found_masks[i].empty()
              ? SurfaceDistances{diagonal, diagonal, diagonal, diagonal, 0}
              : surface_distances(true_masks[i], found_masks[i], shape, spacing, rules_);
    });
    out.state = state;
    if (shape.size() != 3) return;
    out.profile.notes[kWithoutSpacing] =
        spacing_.empty() && pair.spacing.empty() && !truth_files().files.empty() ? 1 : 0;
    out.profile.notes[kOneSliceThick] = std::ranges::min(shape) == 1 ? 1 : 0;
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& /*catalog*/) const override {
    return CaseResults::read(in, [](const LabelResult& result) {
      return result.both <= std::min(result.truth, result.predicted) &&
             (result.truth | result.predicted) != 0;
    });
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    struct Mean {
      double sum = 0;
      double cases = 0;
    };
    std::map<int64_t, std::array<Mean, kSurfaceMetrics>> labels;
    for (const ImageMatches* image : summary.images) {
      for (const LabelResult& result : CaseResults::of(*image)) {
        const auto both = static_cast<double>(result.both);
        const auto sizes = static_cast<double>(result.truth + result.predicted);
        const SurfaceDistances& surface = result.surface;
        const std::array values = {2 * both / sizes, both / (sizes - both), surface.hd,
                                   surface.hd95,     surface.asd,           surface.assd,
                                   surface.nsd};
        auto& means = labels[result.label];
        for (size_t metric = 0; metric < kSurfaceMetrics; ++metric) {
          if (counts(result, metric))
            means[metric] = {means[metric].sum + values[metric], means[metric].cases + 1};
        }
      }
    }
    Scores scores;
    for (const auto& [label, means] : labels) {
      ClassScores& row = scores.per_class.emplace_back(ClassScores{label, std::to_string(label)});
      for (size_t metric = 0; metric < kSurfaceMetrics; ++metric) {
        row.metrics.push_back({kSurfaceNames[metric],
                               share_of(means[metric].sum, means[metric].cases),
                               !is_distance(metric)});
      }
    }
    for (size_t metric = 0; metric < kSurfaceMetrics; ++metric) {
      scores.metrics.push_back({kSurfaceNames[metric], mean_over_classes(scores.per_class, metric),
                                !is_distance(metric)});
    }
    return scores;
  }

  void describe(const Summary& summary, Scores& scores) const override {
    scores.table = metrics_table(scores.metrics);
    warn_about_empty(summary, &LabelResult::predicted, "prediction", "are 0", scores);
    warn_about_empty(
        summary, &LabelResult::truth, "truth",
        rules_.convention == SurfaceConvention::kMonai ? "are left out, as in MONAI" : "are 0",
        scores);
    if (scores.per_class.empty() && !summary.images.empty())
      scores.warnings.emplace_back("No case has a label to score, on either side.");
    if (const size_t count = summary.total.notes[kWithoutSpacing]; count > 0) {
      scores.warnings.push_back(str("{} no spacing, so distances are in voxels. Give `spacing`.",
                                    counted(count, "volume has", "volumes have")));
    }
    if (const size_t count = summary.total.notes[kOneSliceThick]; count > 0) {
      scores.warnings.push_back(
          str("{} one slice thick, so all of the foreground is surface, as in the reference. For "
              "distances between outlines, drop that axis.",
              counted(count, "volume is", "volumes are")));
    }
  }

 private:
  [[nodiscard]] std::vector<LabelResult> results_of(const MapPair& pair,
                                                    const std::vector<Overlap>& overlaps) const {
    std::map<int32_t, LabelResult> labels;
    for (const auto& [truth, predicted, voxels] : overlaps) {
      constexpr const char* kAdvice = "check `classes`, and number them from 0, the background";
      if (!is_class(truth)) fail_label(pair.truth, truth, kAdvice);
      if (!is_class(predicted)) fail_label(pair.predicted, predicted, kAdvice);
      labels[truth].truth += voxels;
      labels[predicted].predicted += voxels;
      if (truth == predicted) labels[truth].both = voxels;
    }
    std::vector<LabelResult> results;
    for (auto& [label, result] : labels) {
      result.label = label;
      if (is_chosen(label) && (label != 0 || scores_background_)) results.push_back(result);
    }
    return results;
  }

  [[nodiscard]] std::vector<double> spacing_of(const MapPair& pair) const {
    // Beyond these, squared distances would leave the range of a double.
    constexpr double kSmallest = 1e-30;
    constexpr double kLargest = 1e30;
    const size_t axes = pair.truth.shape.size();
    std::vector<double> spacing = spacing_.empty() ? pair.spacing : pair.truth.reordered(spacing_);
    if (spacing.empty()) spacing.assign(axes, 1);
    if (spacing.size() != axes ||
        !std::ranges::all_of(spacing, [](double v) { return v >= kSmallest && v <= kLargest; })) {
      fail("{}: its spacing is {}; give `spacing` a positive size for each of its {} axes",
           pair.truth.name, show_axes(pair.truth.reordered(spacing)), axes);
    }
    return spacing;
  }

  [[nodiscard]] bool counts(const LabelResult& result, size_t metric) const {
    if (is_distance(metric)) return !skips_empty_ || (result.truth > 0 && result.predicted > 0);
    return metric == kNsd || result.truth > 0 || rules_.convention != SurfaceConvention::kMonai;
  }

  void warn_about_empty(const Summary& summary, uint64_t LabelResult::* side, const char* name,
                        const char* overlap, Scores& scores) const {
    size_t count = 0;
    size_t all = 0;
    std::string example;
    for (const ImageMatches* image : summary.images) {
      for (const LabelResult& result : CaseResults::of(*image)) {
        ++all;
        if (result.*side != 0 || count++ > 0) continue;
        example = str("label {}", result.label);
        if (image->slot < summary.catalog.images.size())
          example += " of " + show(summary.catalog.images[image->slot]);
      }
    }
    if (count == 0) return;
    scores.warnings.push_back(
        str("The {} is empty in {} of {} of a case and a label, such as {}. There Dice and Jaccard "
            "{}, NSD is 0, and the distances are {}.",
            name, count, counted(all, "pair"), example, overlap,
            skips_empty_ ? "left out" : "the volume's diagonal; `empty=\"skip\"` leaves them out"));
  }

  SurfaceRules rules_;
  std::vector<double> spacing_;
  bool skips_empty_;
  bool scores_background_;
};

}  // namespace

void add_surface_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back(
      {"surface",
       ClassMapProtocol::settings_with(
           {{"convention",
             SettingSpec::kText,
             "Whose definitions apply",
             {"medpy", "monai", "deepmind"}},
            {"tolerance", SettingSpec::kNumber,
             "The distance within which NSD counts a match, in mm (default: 1)"},
            {"spacing", SettingSpec::kNumbers,
             "A voxel's size along each axis, in mm (default: the header's, else 1)"},
            {"empty",
             SettingSpec::kText,
             "The distances of a label that one side lacks",
             {"diagonal", "skip"}}}),
       [](const Settings& given) { return std::make_unique<SurfaceProtocol>(given); },
       [](const std::filesystem::path& truth) { return extension_of(truth) == ".nii"; }});
}

}  // namespace boresight::detail

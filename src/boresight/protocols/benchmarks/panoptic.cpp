// Panoptic quality as scored by panopticapi, and boundary PQ as scored by boundary-iou-api.
#include <map>

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/geometry/boundary.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/map_protocol.h"
#include "boresight/protocols/registry.h"
#include "boresight/segmentation/segment_matching.h"

namespace boresight::detail {
namespace {

// One category, in one image or in all.
struct SegmentCounts {
  uint64_t slot = 0;
  std::array<uint64_t, 3> outcomes = {};  // By SegmentOutcome::Kind.
  double iou_sum = 0;
};
using PanopticCounts = MapRecords<SegmentCounts>;

enum PanopticNote { kOnOtherCrowds };
constexpr const char* kQualityNames[] = {"PQ", "SQ", "RQ"};
constexpr const char* kSegmentGroups[] = {"things", "stuff"};

std::optional<double> boundary_ratio_from(const Settings& settings) {
  if (setting<std::string>(settings, "iou_type") != "boundary") {
    if (settings.contains("dilation_ratio"))
      fail("`dilation_ratio` is for boundary PQ; add `iou_type=\"boundary\"`");
    return std::nullopt;
  }
  const auto ratio = setting<double>(settings, "dilation_ratio", kDefaultDilationRatio);
  if (ratio <= 0 || ratio > 1) fail("`dilation_ratio` is {}; give above 0, and up to 1", ratio);
  return ratio;
}

// The annotations may lie between long lists of images and of categories. Files of instances may
// have "isthing" too.
bool holds_panoptic_truth(const std::filesystem::path& path) {
  if (path.extension() != ".json") return false;
  const auto has_segments = [](const std::string& text) {
    return text.find("\"segments_info\"") != std::string::npos;
  };
  const std::string sample = file_sample(path);
  return has_segments(sample) ||
         (sample.find("\"isthing\"") != std::string::npos && has_segments(read_file(path)));
}

class PanopticProtocol : public MapProtocol {
 public:
  explicit PanopticProtocol(const Settings& settings)
      : MapProtocol(settings), boundary_ratio_(boundary_ratio_from(settings)) {}

  [[nodiscard]] MapFiles list_maps(const std::filesystem::path& path, bool is_truth,
                                   size_t threads) const override {
    return read_panoptic(path,
                         setting<std::string>(settings(), is_truth ? "truth_dir" : "result_dir"),
                         is_truth, threads);
  }
  [[nodiscard]] PngLabels png_labels() const override { return PngLabels::kColour; }
  [[nodiscard]] bool takes_segments() const override { return true; }

  void prepare_truth(Table& truth) override {
    MapProtocol::prepare_truth(truth);
    for (const char* group : kSegmentGroups) {
      for (const Id& id : setting<std::vector<Id>>(settings(), group)) {
        if (!truth_files().files.empty())
          fail("`{}` is for arrays, and {} has its own categories; leave it out", group,
               truth.source);
        CategoryInfo& category = truth.list_category(id);
        if (!category.group.empty() && category.group != group)
          fail("category {} is in both `things` and `stuff`; choose one", show(id));
        category.group = group;
      }
    }
    for (const MapCategory& listed : truth_files().categories) {
      CategoryInfo& category = truth.list_category(listed.id);
      category.name = listed.name;
      category.group = kSegmentGroups[listed.is_thing ? 0 : 1];
    }
    if (truth.categories.empty())
      fail("panoptic needs the categories; give their ids as `things` and `stuff`");
  }

  void score(const MapPair& pair, const Truth& truth, size_t /*threads*/,
             ImageMatches& out) const override {
    if (boundary_ratio_ && pair.truth.shape.size() != 2)
      fail("{}: it is a volume, and boundary PQ is for 2D maps", pair.truth.name);
    for (const SegmentList* list : {&pair.true_segments, &pair.predicted_segments}) {
      for (const Segment& segment : list->segments) {
        if (truth.table.category_ids.find(segment.category_id) != kNone) continue;
        fail("{}: segment {} has the category_id {}, which {} does not list; give ids from there",
             list->source, segment.id, show(segment.category_id), truth.table.source);
      }
    }
    const std::vector<Overlap> overlaps = count_overlaps(pair.truth, pair.predicted);
    const SegmentOutcomes matched = match_segments(pair, overlaps, boundary_ratio_);
    std::map<uint32_t, SegmentCounts> counts;
    for (const auto& [kind, segment, iou] : matched.outcomes) {
      const uint32_t slot =
          truth.category_slot[truth.table.category_ids.find(segment->category_id)];
      if (slot == kNone) continue;
      SegmentCounts& own = counts.try_emplace(slot, SegmentCounts{slot}).first->second;
      ++own.outcomes[kind];
      own.iou_sum += iou;
    }
    const auto state = std::make_shared<PanopticCounts>();
    state->truth_digest = digest_of_truth(overlaps);
    state->records.reserve(counts.size());
    for (const auto& entry : counts) state->records.push_back(entry.second);
    out.state = state;
    out.profile.notes[kOnOtherCrowds] = matched.on_other_crowds;
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& catalog) const override {
    return PanopticCounts::read(
        in, [&](const SegmentCounts& counts) { return counts.slot < catalog.categories.size(); });
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const std::vector<Catalog::Class>& categories = summary.catalog.categories;
    std::vector<SegmentCounts> totals(categories.size());
    for (const ImageMatches* image : summary.images) {
      for (const SegmentCounts& counts : PanopticCounts::of(*image)) {
        SegmentCounts& total = totals[counts.slot];
        for (size_t kind = 0; kind < 3; ++kind) total.outcomes[kind] += counts.outcomes[kind];
        total.iou_sum += counts.iou_sum;
      }
    }
    Scores scores;
    std::array<std::vector<ClassScores>, 2> groups;
    for (size_t slot = 0; slot < totals.size(); ++slot) {
      const auto count = [&](int kind) { return static_cast<double>(totals[slot].outcomes[kind]); };
      const double hits = count(SegmentOutcome::kTruePositive);
      const double segments = hits + 0.5 * count(SegmentOutcome::kFalsePositive) +
                              0.5 * count(SegmentOutcome::kFalseNegative);
      const double sum = totals[slot].iou_sum;
      scores.per_class.push_back({categories[slot].id,
                                  categories[slot].name,
                                  {{"PQ", share_of(sum, segments)},
                                   {"SQ", share_of(sum, hits > 0 ? hits : segments)},
                                   {"RQ", share_of(hits, segments)}}});
      groups[categories[slot].group == kSegmentGroups[0] ? 0 : 1].push_back(
          scores.per_class.back());
    }
    for (size_t quality = 0; quality < 3; ++quality)
      scores.metrics.push_back(
          {kQualityNames[quality], mean_over_classes(scores.per_class, quality)});
    for (size_t quality = 0; quality < 3; ++quality) {
      for (size_t group = 0; group < 2; ++group) {
        scores.metrics.push_back({str("{}_{}", kQualityNames[quality], kSegmentGroups[group]),
                                  mean_over_classes(groups[group], quality)});
      }
    }
    return scores;
  }

  void describe(const Summary& summary, Scores& scores) const override {
    scores.table = str(" {:<7} {:>7} {:>7} {:>7}\n", "", "PQ", "SQ", "RQ");
    for (const auto& [title, suffix] :
         {std::pair("All", ""), std::pair("Things", "_things"), std::pair("Stuff", "_stuff")}) {
      scores.table += str(" {:<7}", title);
      for (const std::string quality : kQualityNames) {
        const std::optional<double> value = scores[quality + suffix];
        scores.table += str(" {:>7}", value ? str("{:.4f}", *value) : "-");
      }
      scores.table += '\n';
    }
    if (const size_t count = summary.total.notes[kOnOtherCrowds]; count > 0) {
      scores.warnings.push_back(
          str("{} mostly on crowds of the same category. As in panopticapi, only an image's last "
              "crowd of a category excuses a segment.",
              counted(count, "false positive lies", "false positives lie")));
    }
  }

 private:
  std::optional<double> boundary_ratio_;
};

}  // namespace

void add_panoptic_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back({"panoptic",
                   {{"iou_type", SettingSpec::kText, "What is compared", {"segm", "boundary"}},
                    {"dilation_ratio", SettingSpec::kNumber,
                     "A boundary's width, as a share of the image's diagonal (default: 0.02)"},
                    {"truth_dir", SettingSpec::kPath,
                     "The folder of the true PNGs (default: the JSON file's path without .json)"},
                    {"result_dir", SettingSpec::kPath,
                     "The folder of the predicted PNGs, with the same default"},
                    {"things", SettingSpec::kIds, "From arrays: the categories that are things"},
                    {"stuff", SettingSpec::kIds, "From arrays: the categories that are stuff"}},
                   [](const Settings& given) { return std::make_unique<PanopticProtocol>(given); },
                   holds_panoptic_truth});
}

}  // namespace boresight::detail

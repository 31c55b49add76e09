// Average recall of proposals, as scored by MMDetection's eval_recalls.
#include <algorithm>
#include <tuple>

#include "boresight/core/sum.h"
#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/metrics/box_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/grid_settings.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

struct RecalledObjects : ImageState {
  std::vector<uint64_t> counts;  // [count of proposals][threshold]

  void write(ByteWriter& out) const override {
    for (const uint64_t count : counts) out.number(count);
  }
};

// The best pair left is matched first, whatever its score.
class ProposalMatcher : public Matcher {
 public:
  ProposalMatcher(const Truth& truth, const Grid& grid, bool plus_one)
      : truth_(truth), grid_(grid), plus_one_(plus_one) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    rank_proposals(image);
    pairs_.clear();
    const double floor = *std::min_element(grid_.thresholds.begin(), grid_.thresholds.end());
    uint32_t objects = 0;
    for (const uint32_t row : image.objects) {
      if (truth_.category_of(row) == kNone) continue;
      const bool counted = (truth_.table.flags[row] & (kCrowd | kIgnore)) == 0;
      *out.add_object(0) = counted ? 1 : 0;
      if (!counted) continue;
      const Corners object = truth_.table.corners(row);
      for (uint32_t i = 0; i < proposals_.size(); ++i) {
        const double iou = plus_one_ ? corner_iou<float, 1>(object, proposals_[i])
                                     : corner_iou<float, 0>(object, proposals_[i]);
        if (iou >= floor) pairs_.push_back({i, objects, iou});
      }
      ++objects;
    }
    std::sort(pairs_.begin(), pairs_.end(), [](const Pair& a, const Pair& b) {
      return std::tie(b.similarity, a.object, a.detection) <
             std::tie(a.similarity, b.object, b.detection);
    });
    RecalledObjects state;
    state.counts.resize(grid_.caps.size() * grid_.thresholds.size());
    for (size_t cap = 0; cap < grid_.caps.size(); ++cap) {
      std::vector<bool> recalled(objects);
      std::vector<bool> used(proposals_.size());
      for (const Pair& pair : pairs_) {
        if (pair.detection >= grid_.caps[cap] || recalled[pair.object] || used[pair.detection])
          continue;
        recalled[pair.object] = used[pair.detection] = true;
        for (size_t t = 0; t < grid_.thresholds.size(); ++t)
          state.counts[cap * grid_.thresholds.size() + t] +=
              pair.similarity >= grid_.thresholds[t] ? 1 : 0;
      }
    }
    out.keep(std::move(state));
  }

 private:
  // The reference sorts upwards and reverses, so the later of equal scores comes first. Proposals
  // without scores keep their order.
  void rank_proposals(const ImageInput& image) {
    const Table& found = image.found;
    const std::span<const uint32_t> rows = image.by_score;
    const auto tied = [&](uint32_t a, uint32_t b) {
      return found.score[a] == found.score[b] && (found.flags[a] & kNoScore) == 0;
    };
    proposals_.clear();
    for (size_t first = 0, end = 1; first < std::min<size_t>(rows.size(), grid_.caps.back());
         first = end++) {
      while (end < rows.size() && tied(rows[first], rows[end])) ++end;
      for (size_t i = end; i-- > first;) proposals_.push_back(found.corners(rows[i]));
    }
  }

  const Truth& truth_;
  const Grid& grid_;
  bool plus_one_;
  std::vector<Corners> proposals_;
  std::vector<Pair> pairs_;
};

class RecallProtocol : public Protocol {
 public:
  explicit RecallProtocol(const Settings& settings)
      : settings_(settings),
        grid_(grid_from(settings, {.caps = {100, 300, 1000}})),
        plus_one_(setting<bool>(settings, "plus_one")) {
    grid_.caps.erase(std::unique(grid_.caps.begin(), grid_.caps.end()), grid_.caps.end());
  }

  [[nodiscard]] Traits traits() const override { return {.takes_classless = true}; }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path, size_t threads) const override {
    return read_any_truth(path, reading_from(settings_, threads));
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& truth,
                                      size_t threads) const override {
    AnyReading reading = reading_from(settings_, threads);
    reading.keep_classes = true;
    return read_any_results(path, &truth.table, reading);
  }

  void prepare_detections(Table& found) const override { forget_categories(found); }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<ProposalMatcher>(truth, grid_, plus_one_);
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& /*catalog*/) const override {
    const auto state = std::make_shared<RecalledObjects>();
    for (size_t i = 0; i < grid_.caps.size() * grid_.thresholds.size(); ++i)
      state->counts.push_back(in.number<uint64_t>());
    return state;
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const size_t thresholds = grid_.thresholds.size();
    const auto recalls = std::make_shared<std::vector<double>>(grid_.caps.size() * thresholds);
    double objects = 0;
    for (const ImageMatches* image : summary.images) {
      for (size_t at = 1; at < image->objects.size(); at += 2)
        objects += static_cast<double>(image->objects[at]);
      const auto* const recalled = image->state_as<RecalledObjects>();
      for (size_t i = 0; recalled != nullptr && i < recalls->size(); ++i)
        (*recalls)[i] += static_cast<double>(recalled->counts[i]);
    }
    for (double& recall : *recalls) recall = objects > 0 ? recall / objects : -1;
    Scores scores{.recall = {{grid_.caps.size(), thresholds}, *recalls, recalls}};
    for (size_t cap = 0; cap < grid_.caps.size(); ++cap) {
      const double sum = pairwise_sum(scores.recall.values.subspan(cap * thresholds, thresholds));
      scores.metrics.push_back({str("AR{}", grid_.caps[cap])});
      if (objects > 0) scores.metrics.back().value = sum / static_cast<double>(thresholds);
    }
    scores.table = metrics_table(scores.metrics);
    return scores;
  }

 private:
  Settings settings_;
  Grid grid_;
  bool plus_one_;
};

}  // namespace

void add_recall_protocols(std::vector<ProtocolSpec>& specs) {
  std::vector<SettingSpec> settings = {
      {"max_dets", SettingSpec::kNumbers, "Counts of proposals (default: 100,300,1000)"},
      {"iou_thresholds", SettingSpec::kNumbers,
       "IoU thresholds (default: 0.5 to 0.95 in steps of 0.05)"},
      {"plus_one", SettingSpec::kFlag,
       "Proposal recall: a box's sides are x2 - x1 + 1 and y2 - y1 + 1"}};
  for (const SettingSpec& spec : file_settings()) settings.push_back(spec);
  specs.push_back({"recall", settings,
                   [](const Settings& given) { return std::make_unique<RecallProtocol>(given); }});
}

}  // namespace boresight::detail

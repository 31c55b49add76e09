// AVA frame-mAP, as scored by the ActivityNet challenge and by PySlowFast.
#include "boresight/formats/ava.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "boresight/core/text.h"
#include "boresight/metrics/box_matcher.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

enum AvaNote { kOverCap, kMisordered, kEmptyBox, kOnUnnamedFrame };
constexpr size_t kAvaCap = 50;
constexpr int64_t kAvaActions = 80;

// ActivityNet reads a frame's rows into a heap, then sorts the heap's array by score alone. So
// among equal scores, who stays and who comes first follows from the very moves of Python's heapq.
class RowHeap {
 public:
  std::span<const uint32_t> order(const Table& table, std::span<const uint32_t> rows, size_t cap) {
    heap_.clear();
    for (const uint32_t row : rows) {
      const Corners box = table.corners(row);
      const Entry entry{table.score.empty() ? 1 : table.score[row],
                        table.category_ids[table.category[row]].integer(),
                        {box.y1, box.x1, box.y2, box.x2},
                        row};
      if (heap_.size() < cap) {
        heap_.push_back(entry);
        raise(heap_.size() - 1, entry);
      } else if (entry.score > heap_[0].score) {
        raise(sink_root(), entry);
      }
    }
    places_.clear();
    for (uint32_t i = 0; i < heap_.size(); ++i) places_.emplace_back(-heap_[i].score, i);
    std::sort(places_.begin(), places_.end());
    rows_.clear();
    for (const auto& place : places_) rows_.push_back(heap_[place.second].row);
    return rows_;
  }

 private:
  struct Entry {
    double score;
    int64_t action;
    std::array<double, 4> box;
    uint32_t row;

    bool operator<(const Entry& other) const {
      return std::tie(score, action, box) < std::tie(other.score, other.action, other.box);
    }
  };

  void raise(size_t hole, const Entry& entry) {
    for (; hole > 0 && entry < heap_[(hole - 1) / 2]; hole = (hole - 1) / 2)
      heap_[hole] = heap_[(hole - 1) / 2];
    heap_[hole] = entry;
  }

  // Returns the leaf at which the root's place ends up.
  size_t sink_root() {
    size_t hole = 0;
    for (size_t child = 1; child < heap_.size(); hole = child, child = 2 * child + 1) {
      if (child + 1 < heap_.size() && !(heap_[child] < heap_[child + 1])) ++child;
      heap_[hole] = heap_[child];
    }
    return hole;
  }

  std::vector<Entry> heap_;
  std::vector<std::pair<double, uint32_t>> places_;
  std::vector<uint32_t> rows_;
};

// Sorting frames by pass and then by id restores the order of their first rows. In a file that is
// in order of id, and in arrays, every pass is 0: so those give one result however they are shared
// out.
void note_passes(Table& found) {
  std::vector<bool> seen(found.images.size());
  uint32_t pass = 0;
  uint32_t last = kNone;
  for (const uint32_t frame : found.image) {
    if (seen[frame]) continue;
    seen[frame] = true;
    if (last != kNone && found.image_ids[frame] < found.image_ids[last]) ++pass;
    found.images[last = frame].pass = pass;
  }
}

// ImageInfo::pass, kept only where it is not 0.
struct FilePass : ImageState {
  explicit FilePass(uint64_t number) : pass(number) {}
  void write(ByteWriter& out) const override { out.number(pass); }

  uint64_t pass;
};

// The references sort upwards and reverse, so of equal scores the later in the file comes first.
void put_later_frames_first(std::vector<const ImageMatches*>& frames) {
  const auto pass = [](const ImageMatches* frame) {
    return frame->state ? frame->state_as<FilePass>()->pass : 0;
  };
  std::reverse(frames.begin(), frames.end());
  std::stable_sort(frames.begin(), frames.end(),
                   [&](auto* a, auto* b) { return pass(a) > pass(b); });
}

void drop_idle_people(Table& truth) {
  const size_t before = truth.size();
  truth.rename_categories(
      [](const Id& id) { return id == kClassless ? std::nullopt : std::optional(id); });
  if (truth.size() == before) return;
  truth.notes.push_back(str("{}: passed over {} without an action.", truth.source,
                            counted(before - truth.size(), "row")));
}

class AvaMatcher : public BoxMatcher {
 public:
  AvaMatcher(const Truth& truth, double threshold, bool slowfast, bool has_label_map)
      : BoxMatcher(truth, {corner_iou<double, 0>, threshold}),
        slowfast_(slowfast),
        has_label_map_(has_label_map) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    auto& notes = out.profile.notes;
    rows_.clear();
    for (const uint32_t row : image.rows) {
      if (!has_label_map_ || image.category_of(row) != kNone) rows_.push_back(row);
    }
    std::span<const uint32_t> objects = image.objects;
    if (!slowfast_) {
      const std::span<const uint32_t> kept = heap_.order(image.found, rows_, kAvaCap);
      notes[kOverCap] = rows_.size() - kept.size();
      rows_.assign(kept.begin(), kept.end());
      objects = heap_.order(truth_.table, objects, SIZE_MAX);
    }
    notes[kEmptyBox] = std::erase_if(rows_, [&](uint32_t row) {
      const Corners box = image.found.corners(row);
      return box.x1 >= box.x2 || box.y1 >= box.y2;
    });
    if (image.slot == kNone) notes[kOnUnnamedFrame] = rows_.size();
    match_rows(image, objects, rows_, true, out);
    const uint32_t pass = rows_.empty() ? 0 : image.found.images[image.found.image[rows_[0]]].pass;
    if (pass > 0) out.keep(FilePass(pass));
    if (slowfast_) notes[kMisordered] = misordered(image, out) ? 1 : 0;
  }

 private:
  // Whether sorting the rows would have given the hits to other scores.
  bool misordered(const ImageInput& image, const MatchesBuilder& unsorted) {
    const auto higher = [&](uint32_t a, uint32_t b) {
      return image.found.score[a] > image.found.score[b];
    };
    if (image.objects.empty() || std::is_sorted(rows_.begin(), rows_.end(), higher)) return false;
    std::stable_sort(rows_.begin(), rows_.end(), higher);
    MatchesBuilder sorted(1);
    match_rows(image, image.objects, rows_, false, sorted);
    const auto hit_scores = [](const MatchesBuilder& matches) {
      std::vector<double> scores;
      for (size_t i = 0; i < matches.detection_count(); ++i) {
        if (*matches.detection(i).hits() != 0) scores.push_back(matches.detection(i).score());
      }
      std::sort(scores.begin(), scores.end());
      return scores;
    };
    return hit_scores(sorted) != hit_scores(unsorted);
  }

  bool slowfast_;
  bool has_label_map_;
  RowHeap heap_;
  std::vector<uint32_t> rows_;
};

class AvaProtocol : public Protocol {
 public:
  AvaProtocol(const Settings& settings, bool slowfast)
      : slowfast_(slowfast),
        subset_(settings.contains("image_ids")),
        by_index_(setting<std::string>(settings, "result_classes", "id") != "id"),
        threshold_(iou_threshold_from(settings)),
        interval_(setting(settings, "every_seconds", 0.0)),
        label_map_(setting<std::string>(settings, "label_map")),
        exclusions_(setting<std::string>(settings, "exclude")) {
    if (settings.contains("every_seconds") && interval_ <= 0)
      fail("`every_seconds` is {}; it must be above 0", interval_);
  }

  [[nodiscard]] Traits traits() const override {
    return {.unknown_images = slowfast_ && !subset_ ? UnknownImages::kScore : UnknownImages::kSkip};
  }

  [[nodiscard]] Table read_truth(const std::filesystem::path& path,
                                 size_t /*threads*/) const override {
    return read_ava_csv(path, Side::kTruth);
  }

  [[nodiscard]] Table read_detections(const std::filesystem::path& path, const Truth& /*truth*/,
                                      size_t /*threads*/) const override {
    Table found = read_ava_csv(path, Side::kDetections);
    choose_actions(found);
    note_passes(found);
    return found;
  }

  void prepare_truth(Table& truth) override {
    if (!exclusions_.empty()) {
      for (const Id& frame : read_ava_exclusions(exclusions_)) excluded_.intern(frame);
    }
    choose_frames(truth);
    drop_idle_people(truth);
    if (label_map_.empty()) {
      if (truth.categories.size() > 60 && truth.categories.size() <= kAvaActions) {
        truth.warnings.push_back(
            str("All {} actions in {} are scored. The benchmark scores 60: pass its label map with "
                "`label_map`.",
                truth.categories.size(), truth.source));
      }
      return;
    }
    for (const Category& action : read_ava_label_map(label_map_)) {
      actions_.intern(action.id);
      truth.list_category(action.id).name = action.name;
    }
    truth.rename_categories([&](const Id& id) {
      return actions_.find(id) == kNone ? std::nullopt : std::optional(id);
    });
  }

  void prepare_detections(Table& found) const override {
    choose_frames(found);
    choose_actions(found);
  }

  [[nodiscard]] Id video_of(const Id& image) const override {
    const std::optional<AvaFrame> frame = AvaFrame::of(image);
    return frame ? frame->video : image;
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<AvaMatcher>(truth, threshold_, slowfast_, !label_map_.empty());
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& /*catalog*/) const override {
    const auto pass = in.number<uint64_t>();
    return pass > 0 ? std::make_shared<FilePass>(pass) : nullptr;
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    std::vector frames(summary.images.begin(), summary.images.end());
    put_later_frames_first(frames);
    Scores scores =
        mean_ap_scores({summary.catalog, frames, summary.total, summary.threads}, all_points_ap);
    const auto warn = [&](AvaNote note, const char* noun, const char* before, const char* after) {
      if (const size_t count = summary.total.notes[note]; count > 0)
        scores.warnings.push_back(before + counted(count, noun) + after);
    };
    warn(kOverCap, "detection", "ActivityNet's cap of 50 rows in a frame, over all actions, drops ",
         ". `protocol=\"ava-slowfast\"` has no cap.");
    warn(kMisordered, "frame",
         "The rows are not sorted by falling score, which changes the matches in ",
         ". As in PySlowFast they are matched in the order given.");
    warn(kEmptyBox, "detection", "As in the reference, x1 >= x2 or y1 >= y2 drops ", ".");
    warn(kOnUnnamedFrame, "detection", "Frames that the ground truth never names have ",
         ". As in PySlowFast they count as false; see `exclude` and `every_seconds`.");
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe = mean_ap_recipe(all_points_ap, threshold_);
    recipe.arrange = put_later_frames_first;
    return recipe;
  }

  [[nodiscard]] std::shared_ptr<Similarity> similarity(const Truth& truth) const override {
    return corner_similarity(truth.table, {corner_iou<double, 0>});
  }

 private:
  void choose_actions(Table& found) const {
    if (label_map_.empty()) return;
    // Models score all of AVA's actions. Any other id is worth the warning that it will get.
    found.rename_categories([&](const Id& id) {
      const bool usual = id.integer() >= 1 && id.integer() <= kAvaActions;
      return usual && actions_.find(id) == kNone && !by_index_ ? std::nullopt : std::optional(id);
    });
  }

  void choose_frames(Table& table) const {
    table.rename_images([&](const Id& id) -> std::optional<Id> {
      const std::optional<AvaFrame> frame = AvaFrame::of(id);
      if (!frame && (interval_ > 0 || !exclusions_.empty())) {
        fail("{}: {} does not name a video and a second; write it as in \"1j20qq1JyX4,0904\"",
             table.source, show(id));
      }
      if (!frame) return id;
      if (interval_ > 0 && std::fmod(frame->second, interval_) != 0) return std::nullopt;
      const Id usual = frame->id();
      return excluded_.find(usual) == kNone ? std::optional(usual) : std::nullopt;
    });
  }

  bool slowfast_;
  bool subset_;
  bool by_index_;
  double threshold_;
  double interval_;
  std::string label_map_;
  std::string exclusions_;
  IdIndex excluded_;
  IdIndex actions_;
};

// Its files cannot tell which of the two references is meant.
bool refuse_to_guess_ava(const std::filesystem::path& path) {
  if (path.extension() != ".csv") return false;
  fail("{}: for AVA's CSV, choose `protocol=\"ava\"` (ActivityNet's rules) or ava-slowfast",
       printable(path.native()));
}

}  // namespace

void add_ava_protocols(std::vector<ProtocolSpec>& specs) {
  const std::vector<SettingSpec> settings = {
      {"label_map", SettingSpec::kPath, "AVA: the .pbtxt file of the actions to score"},
      {"exclude", SettingSpec::kPath, "AVA: a CSV file of the timestamps to leave out"},
      {"every_seconds", SettingSpec::kNumber, "AVA: score only the seconds divisible by this"},
      iou_threshold_setting()};
  for (const bool slowfast : {false, true}) {
    specs.push_back({slowfast ? "ava-slowfast" : "ava", settings,
                     [slowfast](const Settings& given) {
                       return std::make_unique<AvaProtocol>(given, slowfast);
                     },
                     refuse_to_guess_ava});
  }
}

}  // namespace boresight::detail

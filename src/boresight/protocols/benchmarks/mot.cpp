// Multiple object tracking: HOTA, CLEAR and IDF1, as scored by TrackEval for MOTChallenge.
#include "boresight/formats/mot.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/registry.h"
#include "boresight/protocols/tracking_state.h"
#include "boresight/protocols/video_protocol.h"

namespace boresight::detail {
namespace {

enum MotNote { kOnDistractor };
enum class MotEdition { kMot15, kMot17, kMot20 };

constexpr int64_t kPedestrian = 1;
constexpr int64_t kMotClasses = 13;

// A person on a vehicle, a static person, a distractor or a reflection; in MOT20 also a bicycle or
// other vehicle without a motor.
bool is_distractor(int64_t mot_class, MotEdition edition) {
  return mot_class == 2 || mot_class == 7 || mot_class == 8 || mot_class == 12 ||
         (mot_class == 6 && edition == MotEdition::kMot20);
}

// A class and a row. Sorted, each class's rows keep their order.
using ClassRows = std::vector<std::pair<uint32_t, uint32_t>>;

// Throws unless every row has a track id, and no class has one twice.
void check_track_ids(const Table& table, const ClassRows& rows) {
  if (rows.size() > kMostBoxesInFrame) {
    fail("{}: its frame has {} boxes, and the limit is {}; keep only the confident tracks",
         table.where(rows.back().second), rows.size(), kMostBoxesInFrame);
  }
  std::vector<std::tuple<uint32_t, uint64_t, uint32_t>> ids;
  ids.reserve(rows.size());
  for (const auto& [category, row] : rows) {
    if (table.track.empty() || table.track[row] == 0)
      fail("{}: there is no track id; give every box one, from 0 up", table.where(row));
    ids.emplace_back(category, table.track[row], row);
  }
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  for (size_t i = 1; i < ids.size(); ++i) {
    const auto [category, track, row] = ids[i];
    if (category != get<0>(ids[i - 1]) || track != get<1>(ids[i - 1])) continue;
    fail("{}: its track already has a box in this frame; give each track an id of its own",
         table.where(row));
  }
}

ClassRows scored_objects(const Truth& truth, std::span<const uint32_t> objects) {
  ClassRows rows;
  rows.reserve(objects.size());
  for (const uint32_t row : objects) {
    if (truth.category_of(row) != kNone) rows.emplace_back(truth.category_of(row), row);
  }
  return rows;
}

class MotMatcher : public Matcher {
 public:
  MotMatcher(const Truth& truth, bool refuses_other_classes)
      : truth_(truth), refuses_other_classes_(refuses_other_classes) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    // Scores play no part, so nothing is to be said of them.
    out.profile.lowest_score = Profile().lowest_score;
    out.profile.highest_score = Profile().highest_score;

    ClassRows objects = scored_objects(truth_, image.objects);
    ClassRows tracks = scored_tracks(image);
    check_track_ids(image.found, tracks);
    TrackingFrameState state;
    state.video = image.info.video;
    state.number = static_cast<uint32_t>(image.info.frame);
    for (ClassRows* rows : {&objects, &tracks}) {
      if (!std::ranges::is_sorted(*rows)) std::ranges::sort(*rows);
    }
    for (size_t o = 0, t = 0; o < objects.size() || t < tracks.size();) {
      const uint32_t category = std::min(o < objects.size() ? objects[o].first : kNone,
                                         t < tracks.size() ? tracks[t].first : kNone);
      const auto take = [&](const ClassRows& all, size_t& at, std::vector<uint32_t>& rows) {
        for (rows.clear(); at < all.size() && all[at].first == category; ++at)
          rows.push_back(all[at].second);
      };
      take(objects, o, objects_);
      take(tracks, t, tracks_);
      TrackedFrame frame = comparer_.compare(truth_.table, objects_, image.found, tracks_);
      out.profile.notes[kOnDistractor] += tracks_.size() - frame.tracks.size();
      state.classes.emplace_back(category, std::move(frame));
    }
    out.keep(std::move(state));
  }

 private:
  [[nodiscard]] ClassRows scored_tracks(const ImageInput& image) const {
    ClassRows rows;
    rows.reserve(image.rows.size());
    for (const uint32_t row : image.rows) {
      const uint32_t slot = image.category_of(row);
      if (slot == kSlotClassless && truth_.table.categories.size() != 1) {
        fail("{}: there is no class, though the ground truth has several; give it one",
             image.found.where(row));
      }
      if (slot == kNone && refuses_other_classes_) {
        fail(
            "{}: its class is {}, but MOTChallenge scores only pedestrians, class 1. To score each "
            "class, pass `all_classes=True`",
            image.found.where(row), show(image.found.category_ids[image.found.category[row]]));
      }
      if (slot <= kSlotClassless) rows.emplace_back(slot == kSlotClassless ? 0 : slot, row);
    }
    return rows;
  }

  const Truth& truth_;
  bool refuses_other_classes_;
  FrameComparer comparer_;
  std::vector<uint32_t> objects_, tracks_;
};

class MotProtocol : public VideoProtocol {
 public:
  MotProtocol(const Settings& settings, MotEdition edition)
      : VideoProtocol(settings, Frames::kTubes),
        edition_(edition),
        chosen_classes_(setting<std::vector<Id>>(settings, "category_ids")),
        as_written_(settings.contains(kAsWritten)),
        all_classes_(
            as_written_ || setting<bool>(settings, "all_classes") ||
            std::ranges::any_of(chosen_classes_, [](const Id& id) { return id.str() != "1"; })),
        preprocesses_(!all_classes_ && edition != MotEdition::kMot15 &&
                      !setting<bool>(settings, "no_preprocessing")),
        translates_classes_(setting<std::string>(settings, "result_classes", "id") != "id"),
        threshold_(iou_threshold_from(settings)) {
    if (threshold_ < 0.01)
      fail("`iou_threshold` is {}; for tracking, give 0.01 or more", threshold_);
  }

  [[nodiscard]] Traits traits() const override { return {.takes_classless = true}; }

  void prepare_truth(Table& truth) override {
    VideoProtocol::prepare_truth(truth);
    if (all_classes_) return;
    if (preprocesses_) mark_other_classes(truth);
    truth.rename_categories([](const Id&) { return Id(kPedestrian); });
    truth.list_category(kPedestrian).name = "pedestrian";
  }

  void prepare_detections(Table& found) const override {
    VideoProtocol::prepare_detections(found);
    if (all_classes_ || translates_classes_) return;
    // As in TrackEval, a class of 0 or less is a pedestrian too.
    found.rename_categories(
        [](const Id& id) { return id.is_integer() && id < 1 ? kClassless : id; });
  }

  [[nodiscard]] std::vector<std::string> check(const Truth& truth) const override {
    for (size_t slot = 0; slot < truth.catalog.images.size(); ++slot)
      check_track_ids(truth.table, scored_objects(truth, truth.objects[slot]));
    return {};
  }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<MotMatcher>(truth, !all_classes_ && chosen_classes_.empty());
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& catalog) const override {
    return TrackingFrameState::read(in, catalog);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const std::vector<TrackingVideoState> joined = join_tracking_frames(summary, threshold_);
    std::vector<const TrackingVideoState*> videos;
    for (const TrackingVideoState& video : joined) videos.push_back(&video);
    Scores scores = tracking_scores(videos, summary.catalog, all_classes_);
    for (const TrackingVideoState* video : videos) {
      scores.per_video.push_back(
          {video->video, video->video,
           tracking_scores({&video, 1}, summary.catalog, all_classes_).metrics});
    }
    scores.table = tracking_table(scores);
    if (const size_t count = summary.total.notes[kOnDistractor]; count > 0) {
      scores.notes.push_back(str("Left out {} that matched a distractor.",
                                 counted(count, "tracked box", "tracked boxes")));
    }
    return scores;
  }

  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe{.joined_lanes = 1};
    recipe.join = [this](std::span<const ImageMatches* const> frames, MatchesBuilder& out) {
      out.keep(TrackingVideoState(frames, threshold_));
    };
    recipe.summarize_joined = [this](const Summary& summary) {
      std::vector<const TrackingVideoState*> videos;
      for (const ImageMatches* video : summary.images)
        videos.push_back(video->state_as<TrackingVideoState>());
      return tracking_scores(videos, summary.catalog, all_classes_);
    };
    return recipe;
  }

 private:
  [[nodiscard]] Table read(const std::filesystem::path& path, const Table* truth,
                           size_t threads) const override {
    const bool classes =
        as_written_ ? edition_ != MotEdition::kMot15 : all_classes_ || preprocesses_;
    const MotReading reading{chosen(), classes, threads};
    return truth == nullptr ? read_mot_truth(path, reading)
                            : read_mot_tracks(path, *truth, reading);
  }

  // All but pedestrians become ignored objects, and distractors crowds: see FrameComparer.
  void mark_other_classes(Table& truth) const {
    size_t uncounted = 0;
    bool needs_mot20 = false;
    for (size_t row = 0; row < truth.size(); ++row) {
      const Id& id = truth.category_ids[truth.category[row]];
      if (id.integer() == kPedestrian) continue;
      if (id.integer() < 1 || id.integer() > kMotClasses) {
        fail(
            "{}: its class is {}, but MOTChallenge's are from 1 to {}. For ground truth without "
            "classes pass `protocol=\"mot15\"`, and for classes of your own `all_classes=True`",
            truth.where(row), show(id), kMotClasses);
      }
      uncounted += (truth.flags[row] & (kIgnore | kCrowd)) == 0 ? 1 : 0;
      needs_mot20 |= id.integer() == 6 && truth.images[truth.image[row]].video.starts_with("MOT20");
      truth.flags[row] |= is_distractor(id.integer(), edition_) ? kCrowd : kIgnore;
    }
    if (uncounted > 0 && chosen_classes_.empty()) {
      truth.warnings.push_back(str(
          "{}: MOTChallenge scores only pedestrians, class 1, which leaves out {}. To score each "
          "class, pass `all_classes=True`.",
          truth.source, counted(uncounted, "object")));
    }
    if (needs_mot20 && edition_ != MotEdition::kMot20) {
      truth.warnings.push_back(
          str("{}: these look like MOT20's sequences, whose rules also excuse tracks on class 6. "
              "Pass `protocol=\"mot20\"`.",
              truth.source));
    }
  }

  MotEdition edition_;
  std::vector<Id> chosen_classes_;
  bool as_written_;  // For the public `read`, which keeps the files' classes.
  bool all_classes_;
  bool preprocesses_;
  bool translates_classes_;
  double threshold_;
};

// MOT20's sequences have its name. MOT15's rows have ten fields, and later ones nine.
std::optional<MotEdition> edition_of(const std::filesystem::path& path) {
  const std::vector<MotFile> files = mot_truth_files(path);
  if (files.empty()) return std::nullopt;
  if (files[0].sequence.starts_with("MOT20")) return MotEdition::kMot20;
  const std::string sample = file_sample(files[0].path);
  const std::vector<std::string> fields = split(sample.substr(0, sample.find('\n')), ',');
  return fields.size() == 10 && fields[7] != "1" ? MotEdition::kMot15 : MotEdition::kMot17;
}

}  // namespace

void add_mot_protocols(std::vector<ProtocolSpec>& specs) {
  const std::vector<SettingSpec> settings = {
      {"all_classes", SettingSpec::kFlag, "Score each class apart, and not pedestrians alone"},
      {"no_preprocessing", SettingSpec::kFlag, "Leave out only the objects whose flag is 0"},
      videos_setting(),
      iou_threshold_setting()};
  for (const auto& entry :
       {std::pair("mot", MotEdition::kMot17), std::pair("mot15", MotEdition::kMot15),
        std::pair("mot20", MotEdition::kMot20)}) {
    const MotEdition edition = entry.second;
    specs.push_back(
        {entry.first, settings,
         [=](const Settings& given) { return std::make_unique<MotProtocol>(given, edition); },
         [=](const std::filesystem::path& path) { return edition_of(path) == edition; }});
  }
}

}  // namespace boresight::detail

// UCF101-24 and JHMDB-21 video-mAP, as scored by YOWOv2.
//
// No tube can be matched until its whole video is in. So a frame keeps just its boxes,
// and the summary links and matches them. That lets frames arrive in any order, and on any rank.
#include "boresight/metrics/tubes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "boresight/core/bytes.h"
#include "boresight/core/parallel.h"
#include "boresight/core/sum.h"
#include "boresight/core/text.h"
#include "boresight/metrics/mean_ap.h"
#include "boresight/protocols/common.h"
#include "boresight/protocols/grid_settings.h"
#include "boresight/protocols/registry.h"
#include "boresight/protocols/tube_state.h"
#include "boresight/protocols/video_protocol.h"

namespace boresight::detail {
namespace {

enum TubesNote { kWithoutVideo };

class FrameKeeper : public Matcher {
 public:
  FrameKeeper(const Truth& truth, const VideoProtocol& protocol)
      : truth_(truth), protocol_(protocol) {}

  void match(const ImageInput& image, MatchesBuilder& out) override {
    const std::optional<VideoFrame> frame = VideoFrame::of(image.id->str());
    if (!frame || (image.slot == kNone && !protocol_.knows_video(frame->video))) {
      out.profile.notes[kWithoutVideo] = image.rows.size();
      return;
    }
    TubeFrameState kept(checksum(frame->video), frame->number);
    kept.reserve(image.objects.size() + image.rows.size());
    const auto keep = [&](const Table& table, uint32_t row, uint32_t category, bool is_truth) {
      if (category >= kSlotClassless) return;
      const uint64_t track = table.track.empty() ? 0 : table.track[row];
      if ((is_truth || track != 0) && !tracks_.emplace(is_truth, category, track).second) {
        fail("{}: its tube already has a box in this frame; give each tube a track id of its own",
             table.where(row));
      }
      kept.add(table, row, category, is_truth ? Side::kTruth : Side::kDetections);
    };
    tracks_.clear();
    for (const uint32_t row : image.objects) keep(truth_.table, row, truth_.category_of(row), true);
    for (const uint32_t row : image.rows) keep(image.found, row, image.category_of(row), false);
    out.keep(std::move(kept));
  }

 private:
  const Truth& truth_;
  const VideoProtocol& protocol_;
  std::set<std::tuple<bool, uint32_t, uint64_t>> tracks_;
};

struct TubeOutcome {
  double score;
  std::vector<bool> hit;  // At each threshold.
};

struct ClassTubes {
  size_t objects = 0;
  std::vector<TubeOutcome> found;
};

// By falling score, each tube takes the best true one that is still free.
ClassTubes match_tubes(const std::vector<Tube>& truth, std::vector<Tube> found,
                       const std::vector<double>& thresholds) {
  std::stable_sort(found.begin(), found.end(),
                   [](const Tube& a, const Tube& b) { return a.score > b.score; });
  ClassTubes result{truth.size()};
  std::vector<std::vector<bool>> taken(thresholds.size(), std::vector<bool>(truth.size()));
  for (const Tube& tube : found) {
    std::vector<double> ious;
    for (const Tube& object : truth) ious.push_back(tube_iou(object, tube));
    result.found.push_back({tube.score, std::vector<bool>(thresholds.size())});
    for (size_t t = 0; t < thresholds.size(); ++t) {
      std::optional<size_t> best;
      for (size_t i = 0; i < ious.size(); ++i) {
        if (!taken[t][i] && ious[i] >= thresholds[t] && (!best || ious[i] > ious[*best])) best = i;
      }
      if (best) result.found.back().hit[t] = taken[t][*best] = true;
    }
  }
  return result;
}

// One class's boxes in order of frame, by track. Those without a track are under 0.
using Paths = std::map<uint64_t, std::vector<FrameBox>>;

// From a table that TubeFrameState filled, by category slot.
std::map<uint32_t, Paths> paths_in(const Table& table) {
  std::map<uint32_t, Paths> paths;
  for (size_t row = 0; row < table.size(); ++row) {
    const auto frame = static_cast<uint32_t>(table.image_ids[table.image[row]].integer());
    paths[table.category_ids[table.category[row]].integer()][table.track[row]].push_back(
        {frame, table.corners(row), table.score[row]});
  }
  return paths;
}

struct ScoredVideo {
  std::vector<const TubeFrameState*> frames;
  size_t copies = 1;  // A resample repeats whole videos.
  std::map<uint32_t, ClassTubes> classes;

  void score(const std::vector<double>& thresholds) {
    std::ranges::stable_sort(frames, {}, &TubeFrameState::number);
    Table objects;
    Table detections;
    for (size_t i = 0, run = 0; i < frames.size(); ++i) {
      run = i > 0 && frames[i]->number() == frames[i - 1]->number() ? run + 1 : 1;
      copies = std::max(copies, run);
      if (run == 1) frames[i]->append_to(objects, detections);
    }
    std::map<uint32_t, Paths> true_paths = paths_in(objects);
    std::map<uint32_t, Paths> found_paths = paths_in(detections);
    for (const auto& entry : true_paths) found_paths.try_emplace(entry.first);
    for (auto& [category, paths] : found_paths) {
      std::vector<Tube> truth;
      for (auto& [track, boxes] : true_paths[category]) {
        if (track == 0) {
          add_runs(boxes, truth);
        } else {
          truth.emplace_back(std::move(boxes));
        }
      }
      std::vector<Tube> found;
      for (auto& [track, boxes] : paths) {
        if (track == 0) {
          found =
              link_tubes(boxes, std::min(frames.front()->number(), 1U), frames.back()->number());
        } else {
          found.emplace_back(std::move(boxes));
        }
      }
      classes[category] = match_tubes(truth, std::move(found), thresholds);
    }
  }

  // As ordinary matches, with a lane for each threshold.
  void write(size_t lanes, MatchesBuilder& out) const {
    for (const auto& [category, tubes] : classes) {
      for (size_t i = 0; i < tubes.objects; ++i) {
        uint64_t* const counted = out.add_object(category);
        for (size_t lane = 0; lane < lanes; ++lane) set_lane(counted, lane);
      }
      for (const TubeOutcome& tube : tubes.found) {
        const size_t index = out.add_detection(tube.score, category, 0);
        for (size_t lane = 0; lane < lanes; ++lane)
          set_lane(tube.hit[lane] ? out.hits(index) : out.false_alarms(index), lane);
      }
    }
  }

  // Ground truth without tracks: each run of frames is a tube.
  static void add_runs(const std::vector<FrameBox>& boxes, std::vector<Tube>& tubes) {
    for (auto first = boxes.begin(), end = first; first != boxes.end(); first = end) {
      for (++end; end != boxes.end() && end->frame == (end - 1)->frame + 1;) ++end;
      tubes.emplace_back(std::vector(first, end));
    }
  }
};

// With the reference's addend, and its rounding of the curve to single precision.
double tube_ap(const ClassTubes& tubes, size_t threshold) {
  PrCurve curve;
  double hits = 0;
  for (const TubeOutcome& tube : tubes.found) {
    hits += tube.hit[threshold] ? 1 : 0;
    curve.push_back({static_cast<float>(hits / (static_cast<double>(tubes.objects) + 0.00001)),
                     static_cast<float>(hits / static_cast<double>(curve.size() + 1))});
  }
  return all_points_ap(curve);
}

class TubesProtocol : public VideoProtocol {
 public:
  explicit TubesProtocol(const Settings& settings)
      : VideoProtocol(settings, Frames::kTubes),
        thresholds_(
            grid_from(settings, {.thresholds = {0.05, 0.1, 0.2, 0.3, 0.5, 0.75}}).thresholds) {}

  [[nodiscard]] Traits traits() const override { return {.unknown_images = UnknownImages::kScore}; }

  [[nodiscard]] std::unique_ptr<Matcher> matcher(const Truth& truth) const override {
    return std::make_unique<FrameKeeper>(truth, *this);
  }

  [[nodiscard]] std::shared_ptr<const ImageState> read_state(
      ByteReader& in, uint32_t /*version*/, const Catalog& catalog) const override {
    return TubeFrameState::read(in, catalog);
  }

  [[nodiscard]] Scores summarize(const Summary& summary) const override {
    const std::vector<ClassTubes> classes = gather(summary);
    const auto is_empty = [](const ClassTubes& tubes) { return tubes.objects == 0; };
    const size_t empty = std::count_if(classes.begin(), classes.end(), is_empty);
    Scores scores;
    for (const Catalog::Class& category : summary.catalog.categories)
      scores.per_class.push_back({category.id, category.name});
    for (size_t t = 0; t < thresholds_.size(); ++t) {
      std::vector<double> areas;
      for (size_t slot = 0; slot < classes.size(); ++slot) {
        areas.push_back(tube_ap(classes[slot], t));
        scores.per_class[slot].metrics.push_back({str("AP@{}", thresholds_[t]), areas.back()});
      }
      scores.metrics.push_back({str("mAP@{}", thresholds_[t])});
      if (empty < classes.size())
        scores.metrics.back().value = pairwise_sum(areas) / static_cast<double>(areas.size());
    }
    scores.table = metrics_table(scores.metrics);
    if (empty > 0 && empty < classes.size()) {
      scores.warnings.push_back(
          str("{} of {} have no tube in the videos scored. As in YOWOv2 each counts as 0 in the "
              "mean; leave them out with `category_ids`.",
              empty, counted(classes.size(), "class", "classes")));
    }
    if (const size_t count = summary.total.notes[kWithoutVideo]; count > 0) {
      scores.warnings.push_back(
          str("The videos of {} are not in the ground truth, so they are not scored.",
              counted(count, "detection")));
    }
    return scores;
  }

  // A lane for each threshold. Without tube_ap's addend and rounding, it is within 1e-5 of that.
  [[nodiscard]] Recipe recipe(const Catalog& /*catalog*/) const override {
    Recipe recipe{.absent_is_zero = true, .joined_lanes = thresholds_.size()};
    for (size_t t = 0; t < thresholds_.size(); ++t) {
      recipe.terms.push_back({.lanes = {t}});
      if (t == 0 || thresholds_[t] == 0.2 || thresholds_[t] == 0.5)
        recipe.views.push_back({str("3D IoU {}", thresholds_[t]), t, thresholds_[t]});
    }
    recipe.join = [this](std::span<const ImageMatches* const> frames, MatchesBuilder& out) {
      ScoredVideo video;
      for (const ImageMatches* frame : frames) {
        if (frame->state) video.frames.push_back(frame->state_as<TubeFrameState>());
      }
      video.score(thresholds_);
      video.write(thresholds_.size(), out);
    };
    return recipe;
  }

 private:
  // Each class's tubes by falling score. Equal scores keep the order of their videos.
  [[nodiscard]] std::vector<ClassTubes> gather(const Summary& summary) const {
    std::vector<ScoredVideo> videos;
    std::unordered_map<uint64_t, size_t> places;
    for (const ImageMatches* frame : summary.images) {
      const auto* const kept = frame->state_as<TubeFrameState>();
      if (kept == nullptr) continue;
      const size_t place = places.try_emplace(kept->video(), videos.size()).first->second;
      videos.resize(places.size());
      videos[place].frames.push_back(kept);
    }
    std::vector<ClassTubes> classes(summary.catalog.categories.size());
    parallel_for(videos.size(), summary.threads,
                 [&](size_t video, size_t) { videos[video].score(thresholds_); });
    for (const ScoredVideo& video : videos) {
      for (size_t copy = 0; copy < video.copies; ++copy) {
        for (const auto& [category, tubes] : video.classes) {
          ClassTubes& all = classes[category];
          all.objects += tubes.objects;
          all.found.insert(all.found.end(), tubes.found.begin(), tubes.found.end());
        }
      }
    }
    for (ClassTubes& all : classes) {
      std::stable_sort(
          all.found.begin(), all.found.end(),
          [](const TubeOutcome& a, const TubeOutcome& b) { return a.score > b.score; });
    }
    return classes;
  }

  std::vector<double> thresholds_;
};

bool holds_tubes(const std::filesystem::path& path) {
  if (path.filename() == "finalAnnots.mat") return true;
  const std::string head = file_sample(path).substr(0, 1024);
  return head.find("\"tubes\"") != std::string::npos && head.find("\"boxes\"") != std::string::npos;
}

}  // namespace

void add_tubes_protocols(std::vector<ProtocolSpec>& specs) {
  specs.push_back({"tubes",
                   {videos_setting(),
                    {"iou_thresholds", SettingSpec::kNumbers,
                     "3D IoU thresholds (default: 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)"}},
                   [](const Settings& given) { return std::make_unique<TubesProtocol>(given); },
                   holds_tubes});
}

}  // namespace boresight::detail

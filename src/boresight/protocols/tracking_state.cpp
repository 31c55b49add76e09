#include "boresight/protocols/tracking_state.h"

#include <algorithm>
#include <numeric>

#include "boresight/core/parallel.h"
#include "boresight/core/text.h"
#include "boresight/tracking/sequence.h"

namespace boresight::detail {
namespace {

static_assert(sizeof(Link) == 16, "A Link is stored as it is: a change needs a new version.");

bool is_sound(const TrackedFrame& frame) {
  for (std::vector<uint64_t> ids : {frame.objects, frame.tracks}) {
    std::ranges::sort(ids);
    if (ids.size() > kMostBoxesInFrame || std::ranges::adjacent_find(ids) != ids.end())
      return false;
  }
  const auto in_range = [&](const Link& link) {
    return link.row < frame.objects.size() && link.column < frame.tracks.size() &&
           link.weight > 0 && link.weight < 2;  // Rounding may carry an IoU past 1.
  };
  const auto out_of_order = [](const Link& a, const Link& b) {
    return std::pair(a.row, a.column) >= std::pair(b.row, b.column);
  };
  return std::ranges::all_of(frame.overlaps, in_range) &&
         std::ranges::adjacent_find(frame.overlaps, out_of_order) == frame.overlaps.end();
}

std::optional<double> value_named(const std::vector<Metric>& metrics, std::string_view name) {
  return std::ranges::find(metrics, name, &Metric::name)->value;
}

}  // namespace

void TrackingFrameState::write(ByteWriter& out) const {
  out.text(video);
  out.number(number);
  for (const auto& [category, frame] : classes) {
    out.number(category);
    out.numbers<uint64_t>(frame.objects);
    out.numbers<uint64_t>(frame.tracks);
    out.numbers<Link>(frame.overlaps);
  }
}

std::shared_ptr<const ImageState> TrackingFrameState::read(ByteReader& in, const Catalog& catalog) {
  const auto state = std::make_shared<TrackingFrameState>();
  state->video = in.text();
  state->number = in.number<uint32_t>();
  while (!in.done()) {
    const auto category = in.number<uint32_t>();
    TrackedFrame frame{in.numbers<uint64_t>(), in.numbers<uint64_t>(), in.numbers<Link>()};
    in.require(category < catalog.categories.size() && is_sound(frame) &&
               (state->classes.empty() || state->classes.back().first < category));
    state->classes.emplace_back(category, std::move(frame));
  }
  return state;
}

TrackingVideoState::TrackingVideoState(std::span<const ImageMatches* const> frames,
                                       double threshold) {
  std::vector<const TrackingFrameState*> ordered;
  for (const ImageMatches* frame : frames) {
    if (frame->state) ordered.push_back(frame->state_as<TrackingFrameState>());
  }
  std::ranges::stable_sort(ordered, {}, &TrackingFrameState::number);
  frame_count = ordered.size();
  if (!ordered.empty()) video = ordered[0]->video;

  // One empty frame stands for each stretch in which a class has no box.
  const TrackedFrame empty;
  std::map<uint32_t, std::pair<std::vector<const TrackedFrame*>, size_t>> by_class;
  for (size_t i = 0; i < ordered.size(); ++i) {
    for (const auto& [category, frame] : ordered[i]->classes) {
      auto& [list, next] = by_class[category];
      if (std::exchange(next, i + 1) != i) list.push_back(&empty);
      list.push_back(&frame);
    }
  }
  for (const auto& [category, entry] : by_class)
    classes[category] = count_sequence(entry.first, threshold);
}

void TrackingVideoState::write(ByteWriter& out) const {
  out.text(video);
  out.number<uint64_t>(frame_count);
  for (const auto& [category, counts] : classes) {
    out.number(category);
    out.numbers<TrackingCounts>({&counts, 1});
  }
}

std::vector<TrackingVideoState> join_tracking_frames(const Summary& summary, double threshold) {
  std::map<std::string_view, std::vector<const ImageMatches*>> by_name;
  for (const ImageMatches* frame : summary.images) {
    if (frame->state) by_name[frame->state_as<TrackingFrameState>()->video].push_back(frame);
  }
  std::vector<std::span<const ImageMatches* const>> frames;
  for (const auto& entry : by_name) frames.emplace_back(entry.second);
  std::vector videos(frames.size(), TrackingVideoState({}, threshold));
  parallel_for(frames.size(), summary.threads,
               [&](size_t i, size_t) { videos[i] = TrackingVideoState(frames[i], threshold); });
  return videos;
}

Scores tracking_scores(std::span<const TrackingVideoState* const> videos, const Catalog& catalog,
                       bool class_means) {
  std::vector<TrackingCounts> classes(catalog.categories.size());
  size_t frames = 0;
  for (const TrackingVideoState* video : videos) {
    frames += video->frame_count;
    for (const auto& [category, counts] : video->classes) classes[category].add(counts);
  }
  Scores scores;
  TrackingCounts all;
  for (size_t slot = 0; slot < classes.size(); ++slot) {
    all.add(classes[slot]);
    const Catalog::Class& category = catalog.categories[slot];
    scores.per_class.push_back({category.id, category.name, classes[slot].metrics(frames)});
  }
  scores.metrics = all.metrics(frames);
  if (class_means) {
    for (const std::string name : {"HOTA", "MOTA", "IDF1"}) {
      std::vector<double> values;
      for (const ClassScores& row : scores.per_class) {
        if (const auto value = value_named(row.metrics, name)) values.push_back(*value);
      }
      scores.metrics.push_back({"m" + name});
      if (values.empty()) continue;
      scores.metrics.back().value =
          std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    }
  }
  if (const auto count = static_cast<size_t>(all.totals[TrackingCounts::kBridges]); count > 0) {
    scores.warnings.push_back(
        str("As in TrackEval, CLEAR skips a frame with no objects or no tracks, so Frag does not "
            "count {} across such frames.",
            counted(count, "break")));
  }
  return scores;
}

std::string tracking_table(const Scores& scores) {
  constexpr std::array kRatios = {"HOTA", "DetA", "AssA", "MOTA", "MOTP", "IDF1"};
  constexpr std::array kCounts = {"CLR_FP", "CLR_FN", "IDSW", "Frag", "MT", "ML"};
  size_t width = 8;
  for (const ClassScores& row : scores.per_video)
    width = std::max(width, std::min<size_t>(printable(row.name).size(), 40));
  std::string table = str(" {:<{}}", "sequence", width);
  for (const auto& names : {kRatios, kCounts}) {
    for (const char* name : names) table += str(" {:>7}", name);
  }
  const auto shown = [](std::optional<double> value, int decimals) {
    return value ? str("{:.{}f}", *value, decimals) : "-";
  };
  const auto add_line = [&](const std::string& title, const std::vector<Metric>& metrics) {
    table += str("\n {:<{}}", printable(title), width);
    for (const char* name : kRatios) table += str(" {:>7}", shown(value_named(metrics, name), 4));
    for (const char* name : kCounts) table += str(" {:>7}", shown(value_named(metrics, name), 0));
  };
  for (const ClassScores& row : scores.per_video) add_line(row.name, row.metrics);
  add_line("COMBINED", scores.metrics);
  for (const Metric& metric : scores.metrics) {
    if (metric.name.starts_with('m'))
      table += str("\n {:<{}} {:>7}", metric.name, width, shown(metric.value, 4));
  }
  return table + '\n';
}

}  // namespace boresight::detail

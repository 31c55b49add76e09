#include "boresight/tracking/sequence.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "boresight/core/interrupt.h"
#include "boresight/core/sum.h"

namespace boresight::detail {
namespace {

// A sequence with its ids, and the pairs of ids that ever overlap, numbered from 0.
class NumberedSequence {
 public:
  explicit NumberedSequence(std::span<const TrackedFrame* const> frames) : frames_(frames) {
    IdIndex object_ids;
    IdIndex track_ids;
    IdIndex pair_ids;
    std::vector<uint32_t> objects;
    std::vector<uint32_t> tracks;
    const auto number = [](const std::vector<uint64_t>& given, IdIndex& ids,
                           std::vector<uint32_t>& numbers, std::vector<double>& boxes) {
      numbers.clear();
      for (const uint64_t id : given) numbers.push_back(ids.intern(static_cast<int64_t>(id)));
      boxes.resize(ids.size());
      for (const uint32_t one : numbers) ++boxes[one];
    };
    for (const TrackedFrame* frame : frames) {
      number(frame->objects, object_ids, objects, object_boxes);
      number(frame->tracks, track_ids, tracks, track_boxes);
      for (const Link& link : frame->overlaps) {
        const Pair pair{objects[link.row], tracks[link.column]};
        pair_of_overlap_.push_back(pair_ids.intern(int64_t{pair.object} << 32 | pair.track));
        if (pair_of_overlap_.back() == pairs.size()) pairs.push_back(pair);
      }
    }
  }

  // Calls `action(frame, pair)`, where pair[i] is the number of the ids of frame.overlaps[i].
  void for_each_frame(const auto& action) const {
    const uint32_t* pair = pair_of_overlap_.data();
    for (const TrackedFrame* frame : frames_) {
      check_interrupt();
      action(*frame, pair);
      pair += frame->overlaps.size();
    }
  }

  struct Pair {
    uint32_t object, track;
  };
  std::vector<Pair> pairs;
  std::vector<double> object_boxes, track_boxes;  // How many each id has.

 private:
  std::span<const TrackedFrame* const> frames_;
  std::vector<uint32_t> pair_of_overlap_;
};

// Each object's and each track's sum of IoUs, in NumPy's order: the last bit may decide a tie.
class OverlapSums {
 public:
  void find(const TrackedFrame& frame) {
    objects.assign(frame.objects.size(), 0);
    tracks.assign(frame.tracks.size(), 0);
    for (const Link& link : frame.overlaps) tracks[link.column] += link.weight;
    if (tracks.size() == 1) tracks[0] = sum(frame.overlaps, &Link::row, objects.size());
    const std::span<const Link> links = frame.overlaps;
    for (size_t first = 0, end = 0; first < links.size(); first = end) {
      while (end < links.size() && links[end].row == links[first].row) ++end;
      objects[links[first].row] =
          sum(links.subspan(first, end - first), &Link::column, tracks.size());
    }
  }

  std::vector<double> objects, tracks;

 private:
  double sum(std::span<const Link> links, uint32_t Link::* place, size_t length) {
    if (links.size() == 1) return links[0].weight;
    dense_.assign(length, 0);
    for (const Link& link : links) dense_[link.*place] = link.weight;
    return pairwise_sum(dense_);
  }

  std::vector<double> dense_;
};

// How well each pair of ids agrees over the whole sequence, from 0 to 1.
std::vector<double> alignment_of(const NumberedSequence& sequence) {
  std::vector<double> alignment(sequence.pairs.size());
  OverlapSums sums;
  sequence.for_each_frame([&](const TrackedFrame& frame, const uint32_t* pair) {
    sums.find(frame);
    for (const Link& link : frame.overlaps) {
      const double rivals = sums.tracks[link.column] + sums.objects[link.row] - link.weight;
      alignment[*pair++] += rivals > kTrackingSlack ? link.weight / rivals : 0;
    }
  });
  for (size_t i = 0; i < alignment.size(); ++i) {
    const auto [object, track] = sequence.pairs[i];
    alignment[i] /= sequence.object_boxes[object] + sequence.track_boxes[track] - alignment[i];
  }
  return alignment;
}

void count_hota(const NumberedSequence& sequence, TrackingCounts& counts) {
  const std::vector<double> alignment = alignment_of(sequence);
  // Few of the pairs are ever matched, so only those get counters.
  std::vector<uint32_t> counters_of(sequence.pairs.size(), kNone);
  std::vector<std::array<uint32_t, kAlphas>> matches;
  Assigner assigner;
  std::vector<Link> links;
  sequence.for_each_frame([&](const TrackedFrame& frame, const uint32_t* pair) {
    links = frame.overlaps;
    for (size_t i = 0; i < links.size(); ++i) links[i].weight *= alignment[pair[i]];
    // Adding each frame's sum keeps the rounding error of a long sequence small.
    std::array<double, kAlphas> ious = {};
    for (const uint32_t i : assigner.solve(links, frame.objects.size(), frame.tracks.size())) {
      uint32_t& place = counters_of[pair[i]];
      if (place == kNone) {
        place = matches.size();
        matches.emplace_back();
      }
      const double iou = frame.overlaps[i].weight;
      for (size_t a = 0; a < kAlphas && iou >= 0.05 + 0.05 * a - kTrackingSlack; ++a) {
        ++matches[place][a];
        ious[a] += iou;
      }
    }
    for (size_t a = 0; a < kAlphas; ++a) counts.hota[a].iou += ious[a];
  });
  for (size_t i = 0; i < counters_of.size(); ++i) {
    if (counters_of[i] == kNone) continue;
    const double objects = sequence.object_boxes[sequence.pairs[i].object];
    const double tracks = sequence.track_boxes[sequence.pairs[i].track];
    for (size_t a = 0; a < kAlphas; ++a) {
      const double hits = matches[counters_of[i]][a];
      counts.hota[a].hits += hits;
      counts.hota[a].association += hits * (hits / (objects + tracks - hits));
      counts.hota[a].association_recall += hits * (hits / objects);
      counts.hota[a].association_precision += hits * (hits / tracks);
    }
  }
}

void count_clear(const NumberedSequence& sequence, double threshold, TrackingCounts& counts) {
  constexpr double kContinuationBonus = 1000;
  struct History {
    uint32_t track = kNone;  // Of its last match,
    size_t step = 0;         // and when that was.
    double matches = 0;
  };
  std::vector<History> histories(sequence.object_boxes.size());
  Assigner assigner;
  std::vector<Link> links;
  std::vector<uint32_t> overlap_of_link;
  size_t step = 0;
  bool skipped = false;
  sequence.for_each_frame([&](const TrackedFrame& frame, const uint32_t* pair) {
    // As in TrackEval, a frame with an empty side is no step, so it interrupts nothing.
    const bool after_gap = std::exchange(skipped, frame.objects.empty() || frame.tracks.empty());
    if (skipped) return;
    links.clear();
    overlap_of_link.clear();
    for (uint32_t i = 0; i < frame.overlaps.size(); ++i) {
      if (frame.overlaps[i].weight < threshold - kTrackingSlack) continue;
      const auto [object, track] = sequence.pairs[pair[i]];
      links.push_back(frame.overlaps[i]);
      overlap_of_link.push_back(i);
      if (histories[object].track == track && histories[object].step == step)
        links.back().weight += kContinuationBonus;
    }
    double ious = 0;
    for (const uint32_t link : assigner.solve(links, frame.objects.size(), frame.tracks.size())) {
      const auto [object, track] = sequence.pairs[pair[overlap_of_link[link]]];
      History& history = histories[object];
      if (history.track != kNone) {
        counts.totals[TrackingCounts::kSwitches] += history.track != track ? 1 : 0;
        counts.totals[TrackingCounts::kFragments] += history.step != step ? 1 : 0;
        counts.totals[TrackingCounts::kBridges] += history.step == step && after_gap ? 1 : 0;
      }
      history = {track, step + 1, history.matches + 1};
      ious += frame.overlaps[overlap_of_link[link]].weight;
    }
    counts.totals[TrackingCounts::kClearIou] += ious;
    ++step;
  });
  for (size_t object = 0; object < histories.size(); ++object) {
    const double share = histories[object].matches / sequence.object_boxes[object];
    counts.totals[TrackingCounts::kClearHits] += histories[object].matches;
    counts.totals[TrackingCounts::kMostlyTracked] += share > 0.8 ? 1 : 0;
    counts.totals[TrackingCounts::kMostlyLost] += share < 0.2 ? 1 : 0;
  }
}

double identity_hits(const NumberedSequence& sequence, double threshold) {
  std::vector<Link> links;
  for (const auto [object, track] : sequence.pairs) links.push_back({object, track, 0});
  sequence.for_each_frame([&](const TrackedFrame& frame, const uint32_t* pair) {
    for (const Link& link : frame.overlaps)
      links[*pair++].weight += link.weight >= threshold ? 1 : 0;
  });
  std::erase_if(links, [](const Link& link) { return link.weight == 0; });
  return Assigner().best_total(links, sequence.object_boxes.size(), sequence.track_boxes.size());
}

}  // namespace

TrackingCounts count_sequence(std::span<const TrackedFrame* const> frames, double threshold) {
  const NumberedSequence sequence(frames);
  const auto total = [](const std::vector<double>& boxes) {
    return std::accumulate(boxes.begin(), boxes.end(), 0.0);
  };
  TrackingCounts counts;
  counts.totals[TrackingCounts::kObjectBoxes] = total(sequence.object_boxes);
  counts.totals[TrackingCounts::kTrackBoxes] = total(sequence.track_boxes);
  counts.totals[TrackingCounts::kObjectIds] = static_cast<double>(sequence.object_boxes.size());
  counts.totals[TrackingCounts::kTrackIds] = static_cast<double>(sequence.track_boxes.size());
  counts.totals[TrackingCounts::kIdentityHits] = identity_hits(sequence, threshold);
  count_hota(sequence, counts);
  count_clear(sequence, threshold, counts);
  return counts;
}

}  // namespace boresight::detail

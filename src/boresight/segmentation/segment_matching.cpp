#include "boresight/segmentation/segment_matching.h"

#include <algorithm>
#include <map>

#include "boresight/core/text.h"
#include "boresight/geometry/boundary.h"
#include "boresight/segmentation/surfaces.h"

namespace boresight::detail {
namespace {

constexpr int32_t kVoidId = 0;

// One side's segments, by id, with the pixels that the map gives each.
class SegmentIndex {
 public:
  struct Entry {
    const Segment* segment;
    uint64_t area = 0;
    uint64_t on_void = 0;
    uint64_t on_crowds = 0;  // Of its own category.
    uint64_t on_last_crowd = 0;
    bool matched = false;
  };

  SegmentIndex(const LabelMap& map, const SegmentList& list) : map_(map), list_(list) {
    for (const Segment& segment : list.segments) entries.push_back({&segment});
    std::ranges::sort(entries, {}, id_of);
    if (const auto twin = std::ranges::adjacent_find(entries, {}, id_of); twin != entries.end())
      fail("{}: segment {} is listed twice; list each once", list.source, id_of(*twin));
    if (!entries.empty() && id_of(entries[0]) <= kVoidId) {
      fail("{}: a segment has the id {}; number them from 1, for 0 is void", list.source,
           id_of(entries[0]));
    }
  }

  Entry& at(int32_t id) {
    const auto found = std::ranges::lower_bound(entries, id, {}, id_of);
    if (found == entries.end() || id_of(*found) != id) {
      fail("{}: it has pixels of segment {}, which {} does not list; list it, or make them 0",
           map_.name, id, list_.source);
    }
    return *found;
  }

  void require_listed_areas(bool checks_area) const {
    for (const Entry& entry : entries) {
      if (entry.area == 0) {
        fail("{}: it has no pixel of segment {}, which {} lists; remove that segment", map_.name,
             id_of(entry), list_.source);
      }
      const auto area = static_cast<double>(entry.area);
      if (checks_area && entry.segment->area.value_or(area) != area) {
        fail(
            "{}: segment {} has {}, but its area in {} is {}; if the map was resized, count the "
            "areas again",
            map_.name, id_of(entry), counted(entry.area, "pixel"), list_.source,
            *entry.segment->area);
      }
    }
  }

  std::vector<Entry> entries;

 private:
  static int64_t id_of(const Entry& entry) { return entry.segment->id; }

  const LabelMap& map_;
  const SegmentList& list_;
};

struct SegmentMatch {
  SegmentIndex::Entry* truth;
  SegmentIndex::Entry* found;
  double iou;
};

double panoptic_iou(uint64_t both, uint64_t true_area, uint64_t found_area, uint64_t on_void) {
  return static_cast<double>(both) / static_cast<double>(found_area + true_area - both - on_void);
}

// Pairs whose masks do not match cannot match by the smaller IoU, so only these need boundaries.
void lower_to_boundary_iou(const MapPair& pair, double ratio, std::vector<SegmentMatch>& matches) {
  std::vector<int32_t> true_ids = {kVoidId};
  std::vector<int32_t> found_ids;
  for (const SegmentMatch& match : matches) {
    true_ids.push_back(static_cast<int32_t>(match.truth->segment->id));
    found_ids.push_back(static_cast<int32_t>(match.found->segment->id));
  }
  std::ranges::sort(found_ids);
  const std::vector<LabelEdges> true_masks = edges_by_label(pair.truth, true_ids, 0);
  const std::vector<LabelEdges> found_masks = edges_by_label(pair.predicted, found_ids, 0);
  const Edges voids(true_masks[0].begin(), true_masks[0].end());
  const uint32_t distance = boundary_width(pair.truth.shape[0], pair.truth.width(), ratio);
  BoundaryFinder finder;
  Edges true_band;
  Edges found_band;
  const auto find = [&](const LabelEdges& mask, Edges& band) {
    finder.find(Edges(mask.begin(), mask.end()), pair.truth.width(), distance, band);
  };
  for (size_t i = 0; i < matches.size(); ++i) {
    const auto place = std::ranges::lower_bound(found_ids, matches[i].found->segment->id);
    find(true_masks[i + 1], true_band);
    find(found_masks[place - found_ids.begin()], found_band);
    matches[i].iou = std::min(
        matches[i].iou, panoptic_iou(mask_overlap(true_band, found_band), mask_area(true_band),
                                     mask_area(found_band), mask_overlap(found_band, voids)));
  }
}

}  // namespace

SegmentOutcomes match_segments(const MapPair& pair, std::span<const Overlap> overlaps,
                               std::optional<double> dilation_ratio) {
  SegmentIndex truth(pair.truth, pair.true_segments);
  SegmentIndex found(pair.predicted, pair.predicted_segments);
  std::map<Id, const Segment*> last_crowds;
  for (const Segment& segment : pair.true_segments.segments) {
    if (segment.crowd) last_crowds[segment.category_id] = &segment;
  }
  for (const Overlap& cell : overlaps) {
    if (cell.truth != kVoidId) truth.at(cell.truth).area += cell.pixels;
    if (cell.predicted == kVoidId) continue;
    SegmentIndex::Entry& entry = found.at(cell.predicted);
    entry.area += cell.pixels;
    if (cell.truth == kVoidId) entry.on_void = cell.pixels;
  }
  truth.require_listed_areas(true);
  found.require_listed_areas(false);

  std::vector<SegmentMatch> matches;  // By true id. An IoU above a half can be had only once.
  for (const Overlap& cell : overlaps) {
    if (cell.truth == kVoidId || cell.predicted == kVoidId) continue;
    SegmentIndex::Entry& object = truth.at(cell.truth);
    SegmentIndex::Entry& guess = found.at(cell.predicted);
    if (object.segment->category_id != guess.segment->category_id) continue;
    if (object.segment->crowd) {
      guess.on_crowds += cell.pixels;
      if (last_crowds.at(object.segment->category_id) == object.segment)
        guess.on_last_crowd = cell.pixels;
    } else if (const double iou = panoptic_iou(cell.pixels, object.area, guess.area, guess.on_void);
               iou > 0.5) {
      matches.push_back({&object, &guess, iou});
    }
  }
  if (dilation_ratio) lower_to_boundary_iou(pair, *dilation_ratio, matches);

  SegmentOutcomes result;
  for (const SegmentMatch& match : matches) {
    if (match.iou <= 0.5) continue;
    match.truth->matched = match.found->matched = true;
    result.outcomes.push_back({SegmentOutcome::kTruePositive, match.truth->segment, match.iou});
  }
  for (const SegmentIndex::Entry& object : truth.entries) {
    if (!object.matched && !object.segment->crowd)
      result.outcomes.push_back({SegmentOutcome::kFalseNegative, object.segment});
  }
  for (const SegmentIndex::Entry& guess : found.entries) {
    if (guess.matched || 2 * (guess.on_void + guess.on_last_crowd) > guess.area) continue;
    result.outcomes.push_back({SegmentOutcome::kFalsePositive, guess.segment});
    if (2 * (guess.on_void + guess.on_crowds) > guess.area) ++result.on_other_crowds;
  }
  return result;
}

}  // namespace boresight::detail

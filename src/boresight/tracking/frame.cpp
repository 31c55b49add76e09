#include "boresight/tracking/frame.h"

#include <algorithm>

namespace boresight::detail {

void FrameComparer::find_overlaps(const Table& truth, std::span<const uint32_t> objects,
                                  const Table& found, std::span<const uint32_t> rows) {
  const auto area = [](const Corners& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); };
  boxes_.clear();
  for (const uint32_t row : rows) boxes_.push_back(found.corners(row));
  near_.resize(rows.size());
  overlaps_.clear();
  for (uint32_t o = 0; o < objects.size(); ++o) {
    const Corners object = truth.corners(objects[o]);
    if (area(object) <= kTrackingSlack) continue;
    // Few boxes overlap, and unpredictably, so a pass without branches first sets the rest aside.
    size_t count = 0;
    for (uint32_t t = 0; t < rows.size(); ++t) {
      near_[count] = t;
      count += int{boxes_[t].x1 < object.x2} & int{boxes_[t].x2 > object.x1};
    }
    for (const uint32_t t : std::span(near_).first(count)) {
      const Corners& box = boxes_[t];
      const double w = std::min(box.x2, object.x2) - std::max(box.x1, object.x1);
      const double h = std::min(box.y2, object.y2) - std::max(box.y1, object.y1);
      if (std::min(w, h) <= 0 || area(box) <= kTrackingSlack) continue;
      // The areas come from the corners, as in TrackEval, so this may differ from box_iou by a bit.
      const double iou = w * h / (area(object) + area(box) - w * h);
      if (iou > 0) overlaps_.push_back({o, t, iou});
    }
  }
}

TrackedFrame FrameComparer::compare(const Table& truth, std::span<const uint32_t> objects,
                                    const Table& found, std::span<const uint32_t> rows) {
  find_overlaps(truth, objects, found, rows);
  const auto on_distractor = [&](const Link& link) {
    return (truth.flags[objects[link.row]] & kCrowd) != 0;
  };
  candidates_.clear();
  for (const Link& link : overlaps_) {
    if (link.weight >= 0.5 - kTrackingSlack) candidates_.push_back(link);
  }
  track_places_.assign(rows.size(), 0);
  if (std::ranges::any_of(candidates_, on_distractor)) {
    for (const uint32_t i : assigner_.solve(candidates_, objects.size(), rows.size())) {
      if (on_distractor(candidates_[i])) track_places_[candidates_[i].column] = kNone;
    }
  }

  TrackedFrame frame;
  frame.tracks.reserve(rows.size());
  for (size_t t = 0; t < rows.size(); ++t) {
    if (track_places_[t] == kNone) continue;
    track_places_[t] = frame.tracks.size();
    frame.tracks.push_back(found.track[rows[t]]);
  }
  frame.objects.reserve(objects.size());
  object_places_.assign(objects.size(), kNone);
  for (size_t o = 0; o < objects.size(); ++o) {
    if ((truth.flags[objects[o]] & (kIgnore | kCrowd)) != 0) continue;
    object_places_[o] = frame.objects.size();
    frame.objects.push_back(truth.track[objects[o]]);
  }
  candidates_.clear();
  for (const Link& link : overlaps_) {
    const Link kept{object_places_[link.row], track_places_[link.column], link.weight};
    if (kept.row != kNone && kept.column != kNone) candidates_.push_back(kept);
  }
  frame.overlaps = candidates_;
  return frame;
}

}  // namespace boresight::detail

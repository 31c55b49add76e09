#include "boresight/metrics/grid_matcher.h"

#include <algorithm>
#include <tuple>

namespace boresight::detail {

GridMatcher::GridMatcher(const Truth& truth, const Grid& grid,
                         std::unique_ptr<Similarity> similarity, uint8_t ignored_flags)
    : truth_(truth),
      grid_(grid),
      similarity_(std::move(similarity)),
      ignored_flags_(ignored_flags),
      words_(words_for(grid.lanes())),
      range_lanes_(words_ * grid.ranges.size()),
      threshold_lanes_(words_ * grid.thresholds.size()),
      categories_(truth.catalog.categories.size() + 1) {
  for (const double threshold : grid.thresholds)
    thresholds_.push_back(std::min(threshold, 1 - 1e-10));
  floor_ = *std::min_element(thresholds_.begin(), thresholds_.end());
  for (size_t range = 0; range < grid.ranges.size(); ++range) {
    for (size_t threshold = 0; threshold < thresholds_.size(); ++threshold) {
      const size_t lane = grid.lane(range, threshold);
      range_lanes_[lane / 64 * grid.ranges.size() + range] |= uint64_t{1} << lane % 64;
      threshold_lanes_[lane / 64 * thresholds_.size() + threshold] |= uint64_t{1} << lane % 64;
    }
  }
}

inline uint64_t GridMatcher::lanes_in_range(double area, size_t word) const {
  const uint64_t* bits = &range_lanes_[word * grid_.ranges.size()];
  uint64_t lanes = 0;
  for (const AreaRange& range : grid_.ranges)
    lanes |= *bits++ & -(uint64_t{area >= range.low} & uint64_t{area <= range.high});
  return lanes;
}

inline uint64_t GridMatcher::lanes_reached(double similarity, size_t word) const {
  const uint64_t* bits = &threshold_lanes_[word * thresholds_.size()];
  uint64_t lanes = 0;
  for (const double threshold : thresholds_) lanes |= *bits++ & -uint64_t{similarity >= threshold};
  return lanes;
}

inline uint64_t GridMatcher::lanes_counting(uint32_t object, size_t word) const {
  if ((truth_.table.flags[object] & ignored_flags_) != 0) return 0;
  return lanes_in_range(truth_.table.area_of(object), word);
}

void GridMatcher::match(const ImageInput& image, MatchesBuilder& out) {
  similarity_->check(image);
  add_objects(image, out);
  add_detections(image, out);
  for (size_t i = 0; i < out.detection_count(); ++i) categories_[out.detection(i).category()] = {};
  for (const Cell& cell : std::span(cells_).first(cell_count_)) {
    categories_[cell.category] = {};
    if (cell.detections.empty()) continue;
    pairs_.clear();
    similarity_->find(image, cell.detections, cell.objects, floor_, pairs_);
    std::sort(pairs_.begin(), pairs_.end(), [](const Pair& a, const Pair& b) {
      return std::tie(a.detection, b.similarity, b.object) <
             std::tie(b.detection, a.similarity, a.object);
    });
    for (size_t word = 0; word < words_; ++word) assign(cell, word, out);
  }
}

void GridMatcher::add_objects(const ImageInput& image, MatchesBuilder& out) {
  cell_count_ = 0;
  for (const uint32_t row : image.objects) {
    if (truth_.category_of(row) == kNone) continue;
    const uint32_t category = grid_.class_agnostic ? 0 : truth_.category_of(row);
    uint64_t* const counted = out.add_object(category, row);
    for (size_t word = 0; word < words_; ++word) counted[word] = lanes_counting(row, word);
    uint32_t& index = categories_[category].cell;
    if (index == kNone) {
      index = cell_count_++;
      if (index == cells_.size()) cells_.emplace_back();
      cells_[index].category = category;
      cells_[index].objects.clear();
      cells_[index].detections.clear();
      cells_[index].outcomes.clear();
    }
    cells_[index].objects.push_back(row);
  }
  if (grid_.class_agnostic && cell_count_ > 0) {
    const auto rank = [&](uint32_t row) { return truth_.category_rank[truth_.category_of(row)]; };
    std::stable_sort(cells_[0].objects.begin(), cells_[0].objects.end(),
                     [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
  }
}

// pycocotools joins an image's categories one after another, and only then sorts by score.
std::span<const uint32_t> GridMatcher::agnostic_order(const ImageInput& image) {
  order_.clear();
  for (const uint32_t row : image.by_score) {
    if (image.category_of(row) <= kSlotClassless) order_.push_back(row);
  }
  const auto key = [&](uint32_t row) {
    const uint32_t slot = image.category_of(row);
    return std::pair(-image.found.score[row],
                     slot == kSlotClassless ? slot : truth_.category_rank[slot]);
  };
  std::stable_sort(order_.begin(), order_.end(),
                   [&](uint32_t a, uint32_t b) { return key(a) < key(b); });
  return order_;
}

void GridMatcher::add_detections(const ImageInput& image, MatchesBuilder& out) {
  const uint32_t cap = grid_.caps.back();
  for (const uint32_t row : grid_.class_agnostic ? agnostic_order(image) : image.by_score) {
    const uint32_t category = grid_.class_agnostic ? 0 : image.category_of(row);
    if (category >= kSlotClassless) continue;
    CategoryState& state = categories_[category];
    if (state.detections == cap) continue;
    const size_t index =
        out.add_detection(image.found.score[row], category, state.detections++, row);
    const double area = image.found.area_of(row);
    for (size_t word = 0; word < words_; ++word)
      out.false_alarms(index)[word] = lanes_in_range(area, word);
    if (state.cell == kNone) continue;
    cells_[state.cell].detections.push_back(row);
    cells_[state.cell].outcomes.push_back(index);
  }
}

void GridMatcher::assign(const Cell& cell, size_t word, MatchesBuilder& out) {
  taken_.assign(cell.objects.size(), 0);
  for (size_t first = 0, end = 0; first < pairs_.size(); first = end) {
    const uint32_t detection = pairs_[first].detection;
    while (end < pairs_.size() && pairs_[end].detection == detection) ++end;
    uint64_t matched = 0;
    // The pairs come best first, so in each lane the first free object is the one to take.
    const auto take_objects = [&](bool counted) {
      for (const Pair& pair : std::span(pairs_).subspan(first, end - first)) {
        const uint32_t row = cell.objects[pair.object];
        const uint64_t eligible = counted ? lanes_counting(row, word) : ~lanes_counting(row, word);
        const uint64_t lanes =
            lanes_reached(pair.similarity, word) & eligible & ~taken_[pair.object] & ~matched;
        matched |= lanes;
        if (counted) out.record_hit(cell.outcomes[detection], row, lanes, word);
        if ((truth_.table.flags[row] & kCrowd) == 0) taken_[pair.object] |= lanes;
      }
    };
    take_objects(true);
    out.hits(cell.outcomes[detection])[word] = matched;
    take_objects(false);
    out.false_alarms(cell.outcomes[detection])[word] &= ~matched;
  }
}

}  // namespace boresight::detail

#include "boresight/metrics/grid_matcher.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace boresight::detail {

GridMatcher::GridMatcher(const Truth& truth, const Grid& grid,
                         std::unique_ptr<Similarity> similarity, uint8_t ignored_flags)
    : truth_(truth),
      grid_(grid),
      similarity_(std::move(similarity)),
      ignored_flags_(ignored_flags),
      words_(words_for(grid.lanes())),
      ranges_(words_, std::vector<TwoIntervals>((grid.ranges.size() + 1) / 2)),
      thresholds_(words_, std::vector<TwoIntervals>((grid.thresholds.size() + 1) / 2)),
      categories_(truth.catalog.categories.size() + 1) {
  for (size_t range = 0; range < grid.ranges.size(); ++range) {
    for (size_t threshold = 0; threshold < grid.thresholds.size(); ++threshold) {
      const size_t lane = grid.lane(range, threshold);
      const auto add = [&](std::vector<TwoIntervals>& all, size_t i, double low, double high) {
        all[i / 2].low[i % 2] = low;
        all[i / 2].high[i % 2] = high;
        all[i / 2].lanes[i % 2] |= int64_t{1} << lane % 64;
      };
      const double least = std::min(grid.thresholds[threshold], 1 - 1e-10);
      add(ranges_[lane / 64], range, grid.ranges[range].low, grid.ranges[range].high);
      add(thresholds_[lane / 64], threshold, least, HUGE_VAL);
      floor_ = std::min(floor_, least);
    }
  }
}

inline uint64_t GridMatcher::lanes_holding(std::span<const TwoIntervals> intervals, double value) {
  const TwoIntervals::Bounds both{value, value};
  TwoIntervals::Lanes lanes{};
  for (const TwoIntervals& two : intervals) {
    const TwoIntervals::Bounds above = both >= two.low ? both : TwoIntervals::Bounds{NAN, NAN};
    lanes |= two.lanes & (above <= two.high);
  }
  return lanes[0] | lanes[1];
}

inline uint64_t GridMatcher::lanes_counting(uint32_t object, size_t word) const {
  if ((truth_.table.flags[object] & ignored_flags_) != 0) return 0;
  return lanes_holding(ranges_[word], truth_.table.area_of(object));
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
    if (pairs_.empty()) continue;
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
  const bool agnostic = grid_.class_agnostic;
  const std::span<const uint32_t> rows = agnostic ? agnostic_order(image) : image.by_score;
  const std::span<const TwoIntervals> first_ranges = ranges_[0];
  members_.resize(rows.size());
  Member* end = members_.data();
  for (const uint32_t row : rows) {
    const uint32_t category = agnostic ? 0 : image.category_of(row);
    if (category >= kSlotClassless) continue;
    CategoryState& state = categories_[category];
    if (state.detections == cap) continue;
    const double area = image.found.area_of(row);
    const size_t index =
        out.add_detection(image.found.score[row], category, state.detections++, row);
    uint64_t* const false_alarms = out.false_alarms(index);
    false_alarms[0] = lanes_holding(first_ranges, area);
    for (size_t word = 1; word < words_; ++word)
      false_alarms[word] = lanes_holding(ranges_[word], area);
    // Whether its category has objects is unpredictable, so it takes no branch.
    *end = {state.cell, row, static_cast<uint32_t>(index)};
    end += state.cell != kNone ? 1 : 0;
  }
  for (const auto& [cell, row, outcome] : std::span(members_.data(), end)) {
    cells_[cell].detections.push_back(row);
    cells_[cell].outcomes.push_back(outcome);
  }
}

void GridMatcher::assign(const Cell& cell, size_t word, MatchesBuilder& out) {
  objects_.clear();
  for (const uint32_t row : cell.objects) {
    const bool crowd = (truth_.table.flags[row] & kCrowd) != 0;
    objects_.push_back({lanes_counting(row, word), UINT64_MAX, crowd ? 0 : UINT64_MAX});
  }
  reached_.resize(pairs_.size());
  for (size_t i = 0; i < pairs_.size(); ++i)
    reached_[i] = lanes_holding(thresholds_[word], pairs_[i].similarity);
  for (size_t first = 0, end = 0; first < pairs_.size(); first = end) {
    const uint32_t detection = pairs_[first].detection;
    const uint32_t outcome = cell.outcomes[detection];
    uint64_t matched = 0;
    const auto take = [&](size_t pair, uint64_t eligible) {
      ObjectState& object = objects_[pairs_[pair].object];
      const uint64_t lanes = reached_[pair] & eligible & object.free & ~matched;
      matched |= lanes;
      object.free &= ~(lanes & object.exclusive);
      return lanes;
    };
    // The pairs come best first, so in each lane the first free object is the one to take.
    for (; end < pairs_.size() && pairs_[end].detection == detection; ++end) {
      const uint32_t object = pairs_[end].object;
      out.record_hit(outcome, cell.objects[object], take(end, objects_[object].counted), word);
    }
    out.hits(outcome)[word] = matched;
    for (size_t i = first; i < end; ++i) take(i, ~objects_[pairs_[i].object].counted);
    out.false_alarms(outcome)[word] &= ~matched;
  }
}

}  // namespace boresight::detail

// All that COCO's curves depend on, in little room: the hits along each category's ranking, and
// the number of false alarms before each.
#pragma once

#include "boresight/metrics/grid.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// One category's ranking. Most detections are plain: false alarms at every threshold, in the
/// ranges that hold their area. Those are only counted. The rest, the events, are kept as bits.
class CategoryHits {
 public:
  struct Point {
    double precision;  ///< The best from here on.
    size_t event;
  };

  /// The objects that a range counts.
  [[nodiscard]] uint64_t objects(size_t range) const {
    return objects_.empty() ? 0 : objects_[range];
  }
  [[nodiscard]] bool has_detections() const { return top_score_.has_value(); }
  [[nodiscard]] uint64_t hits(size_t lane, size_t cap) const;

  /// Makes curve[n] the n-th hit, and curve[0] the first detection whatever it is.
  void trace(const Grid& grid, size_t range, size_t threshold, size_t cap,
             Column<Point>& curve) const;
  [[nodiscard]] double score_at(std::span<const Point> curve, size_t n) const {
    return n == 0 ? top_score_.value_or(0) : scores_[curve[n].event];
  }

 private:
  friend class HitCollector;
  static constexpr size_t kMostPlainRanges = 4;
  using Counts = std::array<uint32_t, kMostPlainRanges>;

  [[nodiscard]] const uint64_t* row(size_t index) const { return bits_.data() + index * blocks_; }

  std::vector<uint64_t> objects_;
  std::optional<double> top_score_;
  size_t lanes_ = 0;
  size_t blocks_ = 0;
  Column<double> scores_;  // Of the events.
  Column<uint64_t> bits_;  // A row for each lane's hits, each lane's false alarms and each cap.
  Column<Counts> plain_;   // [cap][event][range]: the plain false alarms before it.
};

/// Ranks each category. `then` is called with each that has objects, while it is in the cache.
[[nodiscard]] std::vector<CategoryHits> collect_hits(
    std::span<const ImageMatches* const> images, size_t categories, const Grid& grid,
    size_t threads, const std::function<void(size_t, const CategoryHits&)>& then = {});

}  // namespace boresight::detail

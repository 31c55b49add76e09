// COCO's matching rule, in all of a grid's lanes at once.
#pragma once

#include "boresight/metrics/grid.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// By falling score, each detection takes the most similar object of its category that is still
/// free. Any counted object beats every ignored one, a crowd can be taken many times, and among
/// equals the later object wins. A detection is ignored if its object is; or if it has none, and
/// its own area is out of range.
class GridMatcher : public Matcher {
 public:
  /// Objects with any of `ignored_flags` are never counted. Keeps references to its arguments.
  GridMatcher(const Truth& truth, const Grid& grid, std::unique_ptr<Similarity> similarity,
              uint8_t ignored_flags);

  void match(const ImageInput& image, MatchesBuilder& out) override;

 private:
  // The objects and detections of one image and category.
  struct Cell {
    uint32_t category = 0;
    std::vector<uint32_t> objects;
    std::vector<uint32_t> detections;
    std::vector<uint32_t> outcomes;  // Each detection's index in the builder.
  };
  struct CategoryState {
    uint32_t cell = kNone;
    uint32_t detections = 0;
  };
  // As lanes.
  struct ObjectState {
    uint64_t counted, free, exclusive;
  };
  struct Member {
    uint32_t cell, row, outcome;
  };
  // Two intervals, and the lanes of one word that each stands for.
  struct TwoIntervals {
    using Bounds [[gnu::vector_size(16)]] = double;
    using Lanes [[gnu::vector_size(16)]] = int64_t;
    Bounds low, high;
    Lanes lanes;
  };

  [[nodiscard]] static uint64_t lanes_holding(std::span<const TwoIntervals> intervals,
                                              double value);
  void add_objects(const ImageInput& image, MatchesBuilder& out);
  void add_detections(const ImageInput& image, MatchesBuilder& out);
  [[nodiscard]] std::span<const uint32_t> agnostic_order(const ImageInput& image);
  void assign(const Cell& cell, size_t word, MatchesBuilder& out);
  [[nodiscard]] uint64_t lanes_counting(uint32_t object, size_t word) const;

  const Truth& truth_;
  const Grid& grid_;
  std::unique_ptr<Similarity> similarity_;
  uint8_t ignored_flags_;
  size_t words_;
  double floor_ = 1;
  std::vector<std::vector<TwoIntervals>> ranges_;      // For each word.
  std::vector<std::vector<TwoIntervals>> thresholds_;  // Likewise.

  std::vector<CategoryState> categories_;  // Only the entries that an image used are reset.
  std::vector<Cell> cells_;
  size_t cell_count_ = 0;
  std::vector<uint32_t> order_;
  Column<Member> members_;
  std::vector<Pair> pairs_;
  Column<uint64_t> reached_;  // For each pair, the lanes whose threshold it reaches.
  std::vector<ObjectState> objects_;
};

}  // namespace boresight::detail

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

  void add_objects(const ImageInput& image, MatchesBuilder& out);
  void add_detections(const ImageInput& image, MatchesBuilder& out);
  [[nodiscard]] std::span<const uint32_t> agnostic_order(const ImageInput& image);
  void assign(const Cell& cell, size_t word, MatchesBuilder& out);
  [[nodiscard]] uint64_t lanes_in_range(double area, size_t word) const;
  [[nodiscard]] uint64_t lanes_reached(double similarity, size_t word) const;
  [[nodiscard]] uint64_t lanes_counting(uint32_t object, size_t word) const;

  const Truth& truth_;
  const Grid& grid_;
  std::unique_ptr<Similarity> similarity_;
  uint8_t ignored_flags_;
  size_t words_;
  std::vector<double> thresholds_;
  double floor_;
  std::vector<uint64_t> range_lanes_;      // [word][range]
  std::vector<uint64_t> threshold_lanes_;  // [word][threshold]

  std::vector<CategoryState> categories_;  // Only the entries that an image used are reset.
  std::vector<Cell> cells_;
  size_t cell_count_ = 0;
  std::vector<uint32_t> order_;
  std::vector<Pair> pairs_;
  std::vector<uint64_t> taken_;
};

}  // namespace boresight::detail

// Matching by falling score at several thresholds, for any kind of shape, without COCO's size
// ranges, caps and crowds. DOTA and Ultralytics match so.
#pragma once

#include "boresight/metrics/protocol.h"

namespace boresight::detail {

struct GreedyRule {
  std::vector<double> thresholds;  ///< A lane for each, and at most 64.
  bool strictly_above = false;
  bool second_choice = false;     ///< Taken objects are passed over, so another may be the best.
  bool later_wins = false;        ///< Among equally similar objects. Otherwise the earlier does.
  bool single_precision = false;  ///< Similarities are rounded to floats first.
  uint8_t ignored_flags = 0;      ///< A detection whose best object has one of these is ignored.
};

/// Each detection picks the most similar object of its category. Below the threshold, or on an
/// object that is taken, it is a false positive.
class GreedyMatcher : public Matcher {
 public:
  /// Keeps references to `truth` and `rule`.
  GreedyMatcher(const Truth& truth, const GreedyRule& rule, std::unique_ptr<Similarity> similarity);

  void match(const ImageInput& image, MatchesBuilder& out) override;

 private:
  // The objects and detections of one image and category.
  struct Group {
    std::vector<uint32_t> objects;
    std::vector<uint32_t> detections;
    std::vector<uint32_t> outcomes;  // Each detection's index in the builder.
  };

  void assign(const ImageInput& image, const Group& group, MatchesBuilder& out);
  [[nodiscard]] uint64_t lanes_reached(double similarity) const;
  [[nodiscard]] bool counts(uint32_t object) const {
    return (truth_.table.flags[object] & rule_.ignored_flags) == 0;
  }

  const Truth& truth_;
  const GreedyRule& rule_;
  std::unique_ptr<Similarity> similarity_;
  uint64_t all_lanes_;
  double floor_;

  std::vector<Group> groups_;   // By category.
  std::vector<uint32_t> used_;  // The categories that have objects in this image.
  std::vector<Pair> pairs_;
  std::vector<uint64_t> taken_;
};

}  // namespace boresight::detail

// How a protocol's metrics follow from its matches, said in terms that every protocol shares. With
// it, code that knows no protocol can resample the matches quickly and draw their curves.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "boresight/core/scores.h"
#include "boresight/metrics/matches.h"

namespace boresight::detail {

struct Summary;

struct Recipe {
  /// One metric: a mean over lanes and categories, leaving out the pairs that count no object.
  struct Term {
    bool is_precision = true;  ///< The area under the precision envelope; otherwise final recall.
    std::vector<size_t> lanes;
    uint32_t cap = UINT32_MAX;  ///< Only the detections whose rank() is lower take part.
    std::optional<std::vector<uint32_t>> categories;  ///< Empty for all.
  };
  /// A lane whose precision-recall curve is worth showing.
  struct View {
    std::string name;  ///< "IoU 0.5", "hard".
    size_t lane = 0;
    double threshold = 0.5;  ///< The similarity that a hit needs.
  };

  /// One for each metric, in order, the first also giving each class's first metric. With none,
  /// every resample goes through Protocol::summarize, which is as right but slower.
  std::vector<Term> terms;
  /// Where the envelope is sampled. Empty for its whole area.
  std::vector<double> recall_points;
  /// A category without objects counts as 0 in a mean, unless all are without.
  bool absent_is_zero = false;
  /// The report explains the first. Empty if the matches hold no ranked detections.
  std::vector<View> views;
  /// Every outcome has category 0, whatever its row's.
  bool class_agnostic = false;

  /// Optional: reorders the images, where equal scores do not rank in order of id.
  std::function<void(std::vector<const ImageMatches*>&)> arrange;
  /// Optional, where only a whole video can be matched: makes one set of matches, of `joined_lanes`
  /// lanes, from its frames'. All of the above is then about those. It must be thread-safe.
  std::function<void(std::span<const ImageMatches* const>, MatchesBuilder&)> join;
  size_t joined_lanes = 0;
  /// Optional, with `join`: what Protocol::summarize would give, from whole videos' matches.
  /// Resamples then use it, and each video is joined only once.
  std::function<Scores(const Summary&)> summarize_joined;
};

}  // namespace boresight::detail

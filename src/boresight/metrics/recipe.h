// How a protocol's metrics follow from its matches, said in terms that every protocol shares. With
// it, code that knows no protocol can resample the matches quickly and draw their curves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace boresight::detail {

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
  /// Among equal scores the later detection ranks first.
  bool ties_reversed = false;
  /// The report explains the first. Empty if the matches hold no ranked detections.
  std::vector<View> views;
  /// Every outcome has category 0, whatever its row's.
  bool class_agnostic = false;
};

}  // namespace boresight::detail

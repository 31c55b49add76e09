// One call of COCOeval.evaluate() on the engine's matcher. Its cost follows the images asked for.
#pragma once

#include "boresight/compat/coco_file.h"
#include "boresight/eval/tally.h"
#include "boresight/metrics/grid_curves.h"

namespace boresight::detail {

struct CocoComparisonOptions {
  IouType type = IouType::kBox;
  std::vector<Id> images;      ///< Sorted, and each once.
  std::vector<Id> categories;  ///< Likewise, but in any order if the grid is class-agnostic.
  bool all_categories = true;  ///< So a detection of another category is worth a warning.
  Grid grid;
  std::vector<double> sigmas;
  /// As in faster-coco-eval: LVIS's negative and non-exhaustive categories, under COCO's caps.
  bool lvis_style = false;
  size_t threads = 1;
  std::optional<double> dilation_ratio;  ///< If set, masks are compared by Boundary IoU.
  bool scale_from_box = false;           ///< Keypoint similarity takes CrowdPose's area.
};

/// Immutable, and so thread-safe.
class CocoComparison {
 public:
  /// Throws InvalidInput for rows or options that the engine does not take.
  CocoComparison(const CocoRows& truth, const CocoRows& found,
                 const CocoComparisonOptions& options);

  [[nodiscard]] GridCurves curves(std::vector<double> recall_thresholds) const;
  /// Why the number may mislead. `ap` is empty where undefined.
  [[nodiscard]] std::vector<std::string> warnings(std::optional<double> ap) const;

 private:
  [[nodiscard]] std::vector<const ImageMatches*> images() const;

  Grid grid_;
  size_t threads_;
  Catalog catalog_;
  Tally tally_;
  std::vector<ImageMatches> matches_;
};

}  // namespace boresight::detail

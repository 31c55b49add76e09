// Model output in MMDetection's layout, as Detections.
#pragma once

#include <optional>

#include "boresight/core/error.h"
#include "boresight/labels/labels.h"

namespace boresight::mmdet {

/// One class's detections in one image.
struct ClassResult {
  std::span<const double> boxes;  ///< N x 5: x1, y1, x2, y2, score.
  std::span<const Mask> masks;    ///< None, or one for each box.
};

/// An entry for each class index.
using Stage = std::vector<ClassResult>;

struct Options {
  /// The dataset's id for each class index.
  std::vector<Id> category_ids;
  /// A box's width is x2 - x1 + 1, as before MMDetection 2.0.
  bool plus_one = false;
  /// Which of a cascade's stages to take. A negative one counts from the end.
  int stage = -1;
  /// For tools that need one on every result. MMDetection writes 1.
  std::optional<Id> proposal_category_id;
};

// Each adds one image. They throw InvalidInput, and then change nothing.

void add(Detections& found, const Id& image_id, const Stage& classes, const Options& options);
void add_cascade(Detections& found, const Id& image_id, std::span<const Stage> stages,
                 const Options& options);
/// N x 5, without classes.
void add_proposals(Detections& found, const Id& image_id, std::span<const double> boxes,
                   const Options& options = {});

}  // namespace boresight::mmdet

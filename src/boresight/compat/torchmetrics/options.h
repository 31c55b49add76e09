// The arguments of boresight.torchmetrics.MeanAveragePrecision, and the work that they ask for.
#pragma once

#include <string>

#include "boresight/metrics/grid.h"

namespace boresight::detail::torchmetrics {

enum class BoxFormat : uint8_t { kXyxy, kXywh, kCxcywh };

/// One matching of every image.
struct Pass {
  bool masks;     ///< Otherwise boxes.
  bool merged;    ///< All labels count as one.
  bool headline;  ///< It gives the twelve numbers, and the extended summary.
};

struct Options {
  Grid grid;
  BoxFormat box_format = BoxFormat::kXyxy;
  bool boxes = true;
  bool masks = false;
  bool micro = false;
  bool class_metrics = false;
  bool extended_summary = false;
  bool keep_masks = false;
  /// The backend faster-coco-eval: `map` is at the largest cap, where pycocotools' is at 100.
  bool faster = false;

  /// In the order in which the state holds them. The merged ones come last.
  [[nodiscard]] std::vector<Pass> passes() const {
    std::vector<Pass> all;
    for (const bool merged : {false, true}) {
      if (merged ? !micro : micro && !class_metrics) continue;
      if (boxes) all.push_back({false, merged, merged == micro});
      if (masks) all.push_back({true, merged, merged == micro});
    }
    return all;
  }

  /// Whether `update` keeps the shapes, for `tm_to_coco`.
  [[nodiscard]] bool keeps_shapes() const { return !masks || keep_masks; }
};

}  // namespace boresight::detail::torchmetrics

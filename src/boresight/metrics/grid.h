// COCO's conditions: every area range at every IoU threshold, under several caps.
#pragma once

#include <cstdint>
#include <vector>

#include "boresight/core/settings.h"

namespace boresight::detail {

/// 0.50, 0.55, ... 0.95 and 0, 0.01, ... 1, with the roundings of numpy.linspace.
[[nodiscard]] std::vector<double> linspace(double first, double last, size_t count);

struct Grid {
  std::vector<double> thresholds = linspace(0.5, 0.95, 10);
  std::vector<double> recall_thresholds = linspace(0, 1, 101);
  std::vector<AreaRange> ranges = {{"all", 0, 1e10},
                                   {"small", 0, 32 * 32},
                                   {"medium", 32 * 32, 96 * 96},
                                   {"large", 96 * 96, 1e10}};
  std::vector<uint32_t> caps = {1, 10, 100};  ///< Per image and category. Rising.
  bool class_agnostic = false;                ///< All categories become one, in slot 0.

  [[nodiscard]] size_t lanes() const { return ranges.size() * thresholds.size(); }
  [[nodiscard]] size_t lane(size_t range, size_t threshold) const {
    return range * thresholds.size() + threshold;
  }
};

}  // namespace boresight::detail

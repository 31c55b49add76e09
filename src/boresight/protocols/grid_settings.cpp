#include "boresight/protocols/grid_settings.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {

std::vector<SettingSpec> grid_settings() {
  return {
      {"iou_thresholds", SettingSpec::kNumbers,
       "IoU thresholds (default: 0.5 to 0.95 in steps of 0.05)"},
      {"recall_thresholds", SettingSpec::kNumbers,
       "Where curves are sampled (default: 0 to 1 in steps of 0.01)"},
      {"area_ranges", SettingSpec::kRanges, "Object sizes, as in all=0:1e10,small=0:1024"},
      {"max_dets", SettingSpec::kNumbers, "Caps on the detections in an image, as in 1,10,100"},
  };
}

Grid grid_from(const Settings& settings, Grid defaults) {
  const auto fractions = [&](const char* name, std::vector<double>& values) {
    values = setting(settings, name, values);
    for (const double value : values) {
      if (value < 0 || value > 1) fail("`{}` has {}; each must be from 0 to 1", name, value);
    }
  };
  Grid grid = std::move(defaults);
  fractions("iou_thresholds", grid.thresholds);
  fractions("recall_thresholds", grid.recall_thresholds);
  grid.ranges = setting(settings, "area_ranges", grid.ranges);
  if (settings.contains("max_dets")) grid.caps.clear();
  for (const double cap : setting<std::vector<double>>(settings, "max_dets")) {
    if (cap < 1 || cap != std::floor(cap))
      fail("`max_dets` has {}; each must be a whole number from 1", cap);
    grid.caps.push_back(static_cast<uint32_t>(std::min<double>(cap, UINT32_MAX)));
  }
  std::sort(grid.caps.begin(), grid.caps.end());
  return grid;
}

}  // namespace boresight::detail

// The settings that shape a grid, for the protocols that have one.
#pragma once

#include "boresight/core/setting_spec.h"
#include "boresight/metrics/grid.h"

namespace boresight::detail {

/// iou_thresholds, recall_thresholds, area_ranges and max_dets.
[[nodiscard]] std::vector<SettingSpec> grid_settings();

/// `defaults` with those settings applied. Throws InvalidInput for a value out of range.
[[nodiscard]] Grid grid_from(const Settings& settings, Grid defaults);

}  // namespace boresight::detail

// Small parts that several protocols share.
#pragma once

#include "boresight/core/setting_spec.h"
#include "boresight/formats/coco.h"
#include "boresight/metrics/protocol.h"

namespace boresight::detail {

/// The setting iou_threshold, and its value, which must be from 0 to 1.
[[nodiscard]] SettingSpec iou_threshold_setting();
[[nodiscard]] double iou_threshold_from(const Settings& settings);

/// What a JSON reader must keep for comparing shapes of this kind.
[[nodiscard]] CocoReading reading_for(const ShapeKind& kind, size_t threads,
                                      bool masks_too = false);

/// The setting image_set, and what it does: drops the images that its file does not list.
[[nodiscard]] SettingSpec image_set_setting();
void keep_image_set(Table& truth, const Settings& settings);

/// For benchmarks without classes: every detection takes part, whatever the model calls it.
void forget_categories(Table& found);

/// Whether it has boxes, and all look like fractions of their images.
[[nodiscard]] bool in_fractions(const Table& table);

/// For the rules that add a pixel to each side: a warning if the boxes are not in pixels.
[[nodiscard]] std::vector<std::string> check_pixels(const Truth& truth);

/// Adds a warning if an image has more objects to find than `cap` detections could: in one
/// category if `by_category`, and otherwise in all.
void warn_about_cap(const Truth& truth, size_t cap, bool by_category,
                    std::vector<std::string>& warnings,
                    std::string_view advice = "Raise `max_dets`.");

/// The start and the end of a regular file, for recognising it. Empty for anything else.
[[nodiscard]] std::string file_sample(const std::filesystem::path& path);

}  // namespace boresight::detail

// A Detector's settings: the presets, and what they become once checked.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "boresight/core/settings.h"
#include "boresight/geometry/sniper.h"
#include "boresight/image/resize.h"
#include "boresight/image/view.h"
#include "boresight/infer/metadata.h"

namespace boresight::detail {

enum class NmsMode { kPerClass, kAnyClass, kNone };

struct InputConfig {
  ImageSize size;
  bool size_is_free = false;  ///< The model takes any multiple of `multiple`.
  int multiple = 32;
  size_t batch = 1;
  bool batch_is_free = false;
  Fit fit = Fit::kLetterbox;
  bool bgr = false;
  float pad = 0;
  std::array<float, 3> mean{};  ///< In the order of the network's channels.
  std::array<float, 3> deviation{};
  Filter filter = Filter::kBilinear;

  [[nodiscard]] Fitting fitting() const { return {size, fit, multiple}; }
};

class Head;

struct DetectorConfig {
  InputConfig input;
  std::string preset;
  std::shared_ptr<const Head> head;
  NmsMode nms = NmsMode::kPerClass;
  double nms_iou = 0;
  size_t max_detections = 0;  ///< For each pass through the network. 0 is no limit.
  bool clip = false;

  std::vector<int> tiles;
  double tile_overlap = 0;
  bool tiles_only = false;
  double merge_iou = 0;
  std::optional<SniperOptions> sniper;

  std::vector<double> scales;
  bool mirror = false;
  bool face_pyramid = false;
  double vote_iou = 0;

  bool nms_was_asked = false;       ///< It then runs even if the model has done its own.
  std::vector<int> flip_keypoints;  ///< For each keypoint, its partner in a mirror image.
  ModelFacts model;
  std::string description;  ///< What was chosen, and why.
  /// The same with the family's thresholds for validation, or null if these are they.
  std::shared_ptr<const DetectorConfig> validation;
  std::string validation_note;
};

/// `implied` are settings that come after those `given` and before the preset's.
/// Throws InvalidInput for a bad setting, or one that contradicts the model's `input_shape`.
[[nodiscard]] DetectorConfig make_config(const Settings& given,
                                         std::span<const int64_t> input_shape,
                                         const Settings& implied = {});

}  // namespace boresight::detail

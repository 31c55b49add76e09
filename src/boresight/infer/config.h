// A Detector's settings: the presets, and what they become once checked.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "boresight/core/settings.h"
#include "boresight/geometry/sniper.h"
#include "boresight/image/image.h"

namespace boresight::detail {

enum class Fit { kLetterbox, kCentered, kStretch };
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
};

/// Throws InvalidInput for a bad setting, or one that contradicts the model's `input_shape`.
[[nodiscard]] DetectorConfig make_config(const Settings& given,
                                         std::span<const int64_t> input_shape);

}  // namespace boresight::detail

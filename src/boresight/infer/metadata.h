// What a model says of itself: Ultralytics' metadata, or a Hugging Face config.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "boresight/core/settings.h"

namespace boresight::detail {

using Metadata = std::map<std::string, std::string>;

/// The number of COCO's category ids, with 0 and the unused ones.
inline constexpr size_t kCocoIdCount = 91;

struct ModelFacts {
  std::string preset;  ///< Empty if the model does not tell.
  std::string origin;  ///< For messages: "its metadata" or "its config.json".
  Settings settings;   ///< They replace the preset's defaults.
  size_t classes = 0;  ///< 0 if unknown.
  /// Empty, or one for each class. A placeholder such as "N/A" or "LABEL_3" is the empty text.
  std::vector<std::string> names;
  /// What it finds beside boxes, as an iou_type: "segm", "keypoints" or "obb". Or empty.
  std::string shape;
  bool labels_are_ids = false;  ///< Its classes' indices are a dataset's category ids.
  bool complete = false;        ///< Its outputs would tell no more.
  bool from_config = false;
  std::string other_task;  ///< Set if no preset can read it, as for "classify".
};

/// The Hugging Face configs in the model's folder, or above it if that is named "onnx".
[[nodiscard]] Metadata configs_beside(const std::filesystem::path& model);

/// Unknown keys are passed over. Throws InvalidInput for a known one that is malformed.
[[nodiscard]] ModelFacts read_metadata(const Metadata& metadata);

}  // namespace boresight::detail

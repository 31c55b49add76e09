// The settings that say how to read YOLO and Pascal VOC files.
#pragma once

#include "boresight/core/setting_spec.h"
#include "boresight/formats/any_format.h"

namespace boresight::detail {

[[nodiscard]] inline std::vector<SettingSpec> file_settings() {
  return {
      {"names", SettingSpec::kPath, "A data.yaml, or a file with a class name on each line"},
      {"image_dir", SettingSpec::kPath, "The images of YOLO labels, for their sizes"},
      {"split", SettingSpec::kPath, "Which split of a YOLO or VOC dataset to read (default: val)"},
      {"confidence_first", SettingSpec::kFlag,
       "YOLO predictions have the confidence before the box"},
  };
}

[[nodiscard]] inline AnyReading reading_from(const Settings& settings, size_t threads = 1) {
  const auto text = [&](const char* name) { return setting<std::string>(settings, name); };
  return {.coco = {.threads = threads},
          .yolo = {text("names"), text("image_dir"), text("split")},
          .confidence_first = setting<bool>(settings, "confidence_first"),
          .keep_classes = settings.contains("result_classes")};
}

}  // namespace boresight::detail

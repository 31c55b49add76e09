// Rewriting any of the detection formats as another.
#pragma once

#include <filesystem>

#include "boresight/core/setting_spec.h"

namespace boresight::detail {

struct Converted {
  bool results = false;  ///< Or else ground truth.
  size_t images = 0;
  size_t records = 0;               ///< Written.
  std::vector<std::string> splits;  ///< Those written, for a format that has them.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
};

/// file_settings(), and to, gt, shapes and copy_images.
[[nodiscard]] std::vector<SettingSpec> convert_settings();

/// The setting `to`; or else "yolo" for a YAML file, and "coco" for any other. Only "coco" is a
/// single file. Throws InvalidInput for a folder without `to`.
[[nodiscard]] std::string output_format(const std::filesystem::path& output,
                                        const Settings& settings);

/// Writes results if `input` has scores, and else ground truth. The caller checks that a single
/// output file may be replaced; in a folder nothing is.
Converted convert(const std::filesystem::path& input, const std::filesystem::path& output,
                  const Settings& settings, int threads);

}  // namespace boresight::detail

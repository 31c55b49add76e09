// Rewriting any of the detection formats as COCO JSON.
#pragma once

#include <filesystem>

#include "boresight/core/setting_spec.h"

namespace boresight::detail {

struct Converted {
  bool results = false;  ///< Or else ground truth.
  size_t images = 0;
  size_t records = 0;
  std::vector<std::string> warnings;
};

/// file_settings(), and gt.
[[nodiscard]] std::vector<SettingSpec> convert_settings();

/// Writes a results array if `input` has scores, and else ground truth. Never overwrites `input`.
Converted convert(const std::filesystem::path& input, const std::filesystem::path& output,
                  const Settings& settings, int threads);

}  // namespace boresight::detail

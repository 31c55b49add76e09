// The presets, and the declarations of every setting that overrides them.
#pragma once

#include "boresight/infer/head.h"

namespace boresight::detail {

[[nodiscard]] const std::vector<HeadSpec>& all_heads();

/// What to feed a model and how to read it.
[[nodiscard]] const std::vector<SettingSpec>& model_setting_specs();
/// How to cut up, scale and mirror images.
[[nodiscard]] const std::vector<SettingSpec>& view_setting_specs();

/// The head that the setting `preset` names. Throws InvalidInput, listing them, for any other.
[[nodiscard]] const HeadSpec& preset_named(const Settings& given);

/// `given` over the preset that it names, as check_settings returns them.
[[nodiscard]] Settings with_preset(const Settings& given);

}  // namespace boresight::detail

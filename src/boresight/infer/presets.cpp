#include "boresight/infer/presets.h"

#include <algorithm>

#include "boresight/core/text.h"

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) void add_##name##_heads(std::vector<HeadSpec>& specs);
#include "heads.inc"
#undef BORESIGHT_ENTRY

const std::vector<HeadSpec>& all_heads() {
  static const std::vector<HeadSpec> kHeads = [] {
    std::vector<HeadSpec> specs;
#define BORESIGHT_ENTRY(name) add_##name##_heads(specs);
#include "heads.inc"
#undef BORESIGHT_ENTRY
    return specs;
  }();
  return kHeads;
}

namespace {

std::string preset_names() {
  std::vector<std::string> names;
  for (const HeadSpec& head : all_heads()) names.push_back(head.preset);
  return joined(names);
}

const Settings& common_settings() {
  static const Settings kCommon = {
      {"size", 640},          {"pad", 0},           {"mean", 0},           {"std", 1},
      {"strides", "8,16,32"}, {"cell_offset", 0.5}, {"tile_overlap", 0.2}, {"merge_iou", 0.5},
      {"min_score", 0.01},    {"nms_iou", 0.7}};
  return kCommon;
}

std::vector<SettingSpec> common_model_specs() {
  using S = SettingSpec;
  return {
      {"preset", S::kText, "The model's family, if it does not tell: " + preset_names()},
      {"size", S::kNumbers, "The input's side, or width,height, if the model leaves it free"},
      {"batch_size", S::kNumber, "Images in a batch, if the model leaves it free (default: 1)"},
      {"fit",
       S::kText,
       "How an image fills the input",
       {"letterbox", "centered", "stretch", "tight", "shortest", "original"}},
      {"resize", S::kText, "The filter that resizes it", {"bilinear", "antialiased", "bicubic"}},
      {"channels", S::kText, "The order of the input's channels", {"rgb", "bgr"}},
      {"pad", S::kNumber, "The grey around a letterboxed image, from 0 to 255"},
      {"mean", S::kNumbers, "Subtracted from values of 0 to 255; one, or one for each channel"},
      {"std", S::kNumbers, "What they are then divided by"},
      {"strides", S::kNumbers, "The strides of the output's grids"},
      {"boxes", S::kText, "Whether the model decodes its boxes", {"auto", "raw", "decoded"}},
      {"cell_offset", S::kNumber, "Where in its grid cell an anchor lies, from 0 to 1"},
      {"logits", S::kFlag, "The model's scores still need their sigmoid"},
      {"labels", S::kText, "Which classes of an anchor may be detections", {"best", "all"}},
      {"min_score", S::kNumber, "Drop detections that score less"},
      {"nms", S::kText, "What a box may suppress", {"per-class", "any-class", "none"}},
      {"nms_iou", S::kNumber, "Suppress boxes that overlap a better one by more"},
      {"max_detections", S::kNumber, "The most to keep from an image or a tile; 0 is no limit"},
      {"clip", S::kText, "Whether to clip boxes to the image", {"no", "yes"}},
  };
}

}  // namespace

const std::vector<SettingSpec>& model_setting_specs() {
  static const std::vector<SettingSpec> kSpecs = [] {
    std::vector<SettingSpec> specs = common_model_specs();
    for (const HeadSpec& head : all_heads()) {
      // Heads may share a setting. The first to declare it describes it.
      for (const SettingSpec& spec : head.settings) {
        if (std::ranges::count(specs, spec.name, &SettingSpec::name) == 0) specs.push_back(spec);
      }
    }
    return specs;
  }();
  return kSpecs;
}

const std::vector<SettingSpec>& view_setting_specs() {
  using S = SettingSpec;
  static const std::vector<SettingSpec> kSpecs = {
      {"tile", S::kNumbers, "Run on overlapping tiles with these sides, in the image's pixels"},
      {"tile_overlap", S::kNumber, "The share of a tile that the next covers (default: 0.2)"},
      {"tiles_only", S::kFlag, "Leave out the pass over the whole image"},
      {"merge_iou", S::kNumber, "Merge tiles' or chips' boxes from this overlap (default: 0.5)"},
      {"sniper", S::kNumbers, "Run on SNIPER's chips of images with these longer sides"},
      {"sniper_ranges", S::kNumbers,
       "For each, the low and high share of the image a box may span"},
      {"chip_size", S::kNumber, "A chip's side (default: 512)"},
      {"chip_stride", S::kNumber, "The step between chips (default: 200)"},
      {"scales", S::kNumbers, "Run on the image enlarged by each of these factors, and vote"},
      {"mirror", S::kFlag, "Also run on the mirror image, and vote"},
      {"flip_keypoints", S::kNumbers,
       "Each keypoint's partner in a mirror image (default: COCO's)"},
      {"face_pyramid", S::kFlag, "The scales, mirroring and voting that are usual for WIDER FACE"},
      {"vote_iou", S::kNumber, "Boxes that overlap by this much vote together"},
  };
  return kSpecs;
}

const HeadSpec& preset_named(const Settings& given) {
  const auto* name =
      given.contains("preset") ? std::get_if<std::string>(&given.at("preset").value) : nullptr;
  for (const HeadSpec& head : all_heads()) {
    if (name != nullptr && head.preset == *name) return head;
  }
  fail("`preset` must be one of {}{}", preset_names(),
       name == nullptr ? "" : ", not " + quote(*name));
}

Settings with_preset(const Settings& given) {
  std::vector<SettingSpec> specs = model_setting_specs();
  specs.insert(specs.end(), view_setting_specs().begin(), view_setting_specs().end());
  std::vector<std::string> names;
  for (const SettingSpec& spec : specs) names.push_back(spec.name);
  for (const auto& [name, value] : given) {
    if (std::count(names.begin(), names.end(), name) == 0)
      fail("a detector has no setting {}; it takes {}", quote(name), joined(names));
  }

  const HeadSpec& head = preset_named(given);
  Settings all = given;
  all.insert(head.defaults.begin(), head.defaults.end());
  all.insert(common_settings().begin(), common_settings().end());
  // It is text so that the command line can turn it off as well as on.
  if (all.contains("clip") && std::holds_alternative<bool>(all.at("clip").value))
    all.at("clip") = all.at("clip") == Setting(true) ? "yes" : "no";
  return check_settings(all, specs, head.preset);
}

}  // namespace boresight::detail

#include "boresight/infer/presets.h"

#include <algorithm>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// What each preset has in place of the common settings. They are spelled as a user would override
// them.
const std::map<std::string, Settings>& presets() {
  static const std::map<std::string, Settings> kPresets = {
      {"yolox",
       {{"channels", "bgr"},
        {"pad", 114},
        {"cell_offset", 0},
        {"min_score", 0.01},
        {"nms_iou", 0.65}}},
      {"nanodet",
       {{"size", 320},
        {"channels", "bgr"},
        {"mean", "103.53,116.28,123.675"},
        {"std", "57.375,57.12,58.395"},
        {"min_score", 0.05},
        {"nms_iou", 0.6},
        {"max_detections", 100}}},
      {"ultraface",
       {{"size", "320,240"},
        {"fit", "stretch"},
        {"mean", 127},
        {"std", 128},
        {"strides", "8,16,32,64"},
        {"min_score", 0.7},
        {"nms_iou", 0.3}}},
      {"yolov8",
       {{"fit", "centered"},
        {"pad", 114},
        {"std", 255},
        {"min_score", 0.01},
        {"nms_iou", 0.7},
        {"max_detections", 300},
        {"clip", true}}},
  };
  return kPresets;
}

const Settings& common_settings() {
  static const Settings kCommon = {{"size", 640},
                                   {"pad", 0},
                                   {"mean", 0},
                                   {"std", 1},
                                   {"strides", "8,16,32"},
                                   {"cell_offset", 0.5},
                                   {"prior_sizes", "10,16,24/32,48/64,96/128,192,256"},
                                   {"variances", "0.1,0.2"},
                                   {"tile_overlap", 0.2},
                                   {"merge_iou", 0.5}};
  return kCommon;
}

}  // namespace

const std::vector<SettingSpec>& model_setting_specs() {
  using S = SettingSpec;
  static const std::vector<SettingSpec> kSpecs = {
      {"preset", S::kText, "The model's family: yolox, nanodet, ultraface or yolov8"},
      {"size", S::kNumbers, "The input's side, or width,height, if the model leaves it free"},
      {"batch_size", S::kNumber, "Images in a batch, if the model leaves it free (default: 1)"},
      {"fit", S::kText, "How an image fills the input", {"letterbox", "centered", "stretch"}},
      {"channels", S::kText, "The order of the input's channels", {"rgb", "bgr"}},
      {"pad", S::kNumber, "The grey around a letterboxed image, from 0 to 255"},
      {"mean", S::kNumbers, "Subtracted from values of 0 to 255; one, or one for each channel"},
      {"std", S::kNumbers, "What they are then divided by"},
      {"strides", S::kNumbers, "The strides of the output's grids"},
      {"boxes", S::kText, "Whether the model decodes its boxes", {"auto", "raw", "decoded"}},
      {"cell_offset", S::kNumber, "Where in its grid cell an anchor lies, from 0 to 1"},
      {"bins", S::kNumber, "nanodet with one output: the bins for each side, often 8"},
      {"prior_sizes", S::kText, "ultraface: the priors of each stride, as in 10,16/32,48"},
      {"variances", S::kNumbers, "ultraface: the factors of the centre and of the size"},
      {"logits", S::kFlag, "The model's scores still need their sigmoid"},
      {"labels", S::kText, "Which classes of an anchor may be detections", {"best", "all"}},
      {"min_score", S::kNumber, "Drop detections that score less"},
      {"nms", S::kText, "What a box may suppress", {"per-class", "any-class", "none"}},
      {"nms_iou", S::kNumber, "Suppress boxes that overlap a better one by more"},
      {"max_detections", S::kNumber, "The most to keep from an image or a tile; 0 is no limit"},
      {"clip", S::kText, "Whether to clip boxes to the image", {"no", "yes"}},
  };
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
      {"face_pyramid", S::kFlag, "The scales, mirroring and voting that are usual for WIDER FACE"},
      {"vote_iou", S::kNumber, "Boxes that overlap by this much vote together"},
  };
  return kSpecs;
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

  const auto* name =
      given.contains("preset") ? std::get_if<std::string>(&given.at("preset").value) : nullptr;
  if (name == nullptr || !presets().contains(*name)) {
    names.clear();
    for (const auto& preset : presets()) names.push_back(preset.first);
    fail("preset (--preset) must be one of {}{}", joined(names),
         name == nullptr ? "" : ", not " + quote(*name));
  }
  Settings all = given;
  all.insert(presets().at(*name).begin(), presets().at(*name).end());
  all.insert(common_settings().begin(), common_settings().end());
  // It is text so that the command line can turn it off as well as on.
  if (all.contains("clip") && std::holds_alternative<bool>(all.at("clip").value))
    all.at("clip") = all.at("clip") == Setting(true) ? "yes" : "no";
  return check_settings(all, specs, *name);
}

}  // namespace boresight::detail

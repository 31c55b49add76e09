#include "boresight/infer/config.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/geometry/overlap.h"
#include "boresight/infer/presets.h"
#include "boresight/infer/tensor.h"

namespace boresight::detail {
namespace {

// In the order of Fit.
constexpr std::array<std::string_view, 6> kFitNames = {"letterbox", "centered", "stretch",
                                                       "tight",     "shortest", "original"};

// A default that follows the image's size gives way to a size that the model or the user fixes.
Fit chosen_fit(const SettingReader& in, const Settings& given, bool size_is_free) {
  const std::string name = in.has("fit") ? in.text("fit") : "letterbox";
  const auto fit = static_cast<Fit>(std::ranges::find(kFitNames, name) - kFitNames.begin());
  if (fit < Fit::kTight) return fit;
  if (given.contains("fit")) {
    if (size_is_free) return fit;
    fail(
        "`fit=\"{}\"` needs a model that leaves its input's size free; choose letterbox, centered "
        "or stretch",
        name);
  }
  if (fit == Fit::kTight) return size_is_free ? fit : Fit::kCentered;
  if (size_is_free && !given.contains("size")) return fit;
  return fit == Fit::kShortest ? Fit::kStretch : Fit::kLetterbox;
}

std::string show_channels(const std::array<float, 3>& values, float factor = 1) {
  const auto [a, b, c] = values;
  return a == b && b == c ? str("{:g}", a * factor)
                          : str("{:g},{:g},{:g}", a * factor, b * factor, c * factor);
}

// Model cards give these for values from 0 to 1.
void check_normalization(const InputConfig& input, const Settings& given) {
  const auto small = [](float value) { return value >= 0 && value < 1; };
  const bool small_std = given.contains("std") && std::ranges::all_of(input.deviation, small);
  const bool small_mean = given.contains("mean") && std::ranges::all_of(input.mean, small) &&
                          std::ranges::max(input.mean) > 0;
  if (!small_std && !small_mean) return;
  std::vector<std::string> fixes;
  if (small_mean) fixes.push_back(str("`mean=\"{}\"`", show_channels(input.mean, 255)));
  if (given.contains("std") && std::ranges::max(input.deviation) <= 1)
    fixes.push_back(str("`std=\"{}\"`", show_channels(input.deviation, 255)));
  fail(
      "the mean and std are for pixel values from 0 to 255, and those given are for values from 0 "
      "to 1. Multiply them by 255: {}",
      joined(fixes, " and "));
}

std::string describe_input(const InputConfig& input) {
  const auto [width, height] = input.size;
  return str("{}, {}, mean {}, std {}",
             input.fit == Fit::kShortest ? str("short side {}, long side up to {}",
                                               std::min(width, height), std::max(width, height))
             : input.fit == Fit::kOriginal
                 ? str("the image's own size up to {} x {}", width, height)
                 : str("{} x {} {}", width, height, kFitNames[static_cast<size_t>(input.fit)]),
             input.bgr ? "bgr" : "rgb", show_channels(input.mean), show_channels(input.deviation));
}

InputConfig input_config(const SettingReader& in, const Settings& given,
                         std::span<const int64_t> shape) {
  const auto size = in.floats<2>("size", 1, kLongestInputSide, true);
  std::vector<int64_t> wanted = {in.integer("batch_size", 1, 4096, 1), 3,
                                 static_cast<int64_t>(size[1]), static_cast<int64_t>(size[0])};
  const bool size_given = given.contains("size");
  const std::array<bool, 4> insisted = {given.contains("batch_size"), true, size_given, size_given};
  for (size_t axis = 0; axis < 4; ++axis) {
    if (!insisted[axis]) wanted[axis] = -wanted[axis];
  }
  const std::string expected = show_shape(wanted);
  for (size_t axis = 0; axis < 4; ++axis) {
    if (shape.size() != 4 || shape[axis] > kLongestInputSide ||
        (insisted[axis] && shape[axis] > 0 && shape[axis] != wanted[axis])) {
      fail(
          "the model's input is {}, but the preset {} with these settings gives it {}, as [batch, "
          "channels, height, width]. A size that the model fixes cannot be changed",
          show_shape(shape), in.text("preset"), expected);
    }
    wanted[axis] = shape[axis] > 0 ? shape[axis] : std::abs(wanted[axis]);
  }
  const bool size_is_free = shape[2] <= 0 && shape[3] <= 0;
  const std::string filter = in.text("resize");
  return {.size = {static_cast<int>(wanted[3]), static_cast<int>(wanted[2])},
          .size_is_free = size_is_free,
          .multiple = std::ranges::max(in.integers("strides", 1, 1024)),
          .batch = static_cast<size_t>(wanted[0]),
          .batch_is_free = shape[0] <= 0,
          .fit = chosen_fit(in, given, size_is_free),
          .bgr = in.text("channels") == "bgr",
          .pad = static_cast<float>(in.number("pad", 0, 255)),
          .mean = in.floats<3>("mean", -1e6, 1e6),
          .deviation = in.floats<3>("std", 1e-6, 1e6),
          .filter = filter == "antialiased" ? Filter::kTriangle
                    : filter == "bicubic"   ? Filter::kBicubic
                                            : Filter::kBilinear};
}

SniperOptions sniper_options(const SettingReader& in, double iou) {
  SniperOptions options;
  options.target_sizes = in.integers("sniper", 1, 1 << 20);
  if (in.has("sniper_ranges")) {
    const std::vector<double> ends = in.numbers("sniper_ranges", -1, 1e6);
    if (ends.size() % 2 != 0)
      SettingReader::refuse("sniper_ranges", "pairs of a low and a high end");
    options.valid_ranges.clear();
    for (size_t i = 0; i < ends.size(); i += 2)
      options.valid_ranges.push_back({ends[i], ends[i + 1]});
  }
  options.chip_size = in.integer("chip_size", 1, kLongestInputSide, options.chip_size);
  options.chip_stride = in.integer("chip_stride", 1, kLongestInputSide, options.chip_stride);
  options.nms_iou = iou;
  options.check();
  return options;
}

// A setting that would do nothing is a mistake, and so is one that another would overrule.
void check_combination(const Settings& given, const SettingReader& in) {
  const auto needs = [&](const char* name, bool met, const char* what) {
    if (given.contains(name) && in.has(name) && !met)
      fail("`{}` has no effect without {}", name, what);
  };
  const bool scaled = in.has("scales") || in.has("face_pyramid");
  needs("tiles_only", in.has("tile"), "`tile`");
  needs("tile_overlap", in.has("tile") || scaled, "`tile`");
  needs("flip_keypoints", in.has("mirror") || in.has("face_pyramid"), "`mirror`");
  needs("vote_iou", scaled || in.has("mirror"), "`scales`, `mirror` or `face_pyramid`");
  for (const char* name : {"sniper_ranges", "chip_size", "chip_stride"})
    needs(name, in.has("sniper"), "`sniper`");

  std::vector<std::string> ways;
  for (const char* name : {"tile", "sniper", "scales", "face_pyramid"}) {
    if (in.has(name)) ways.push_back(str("`{}`", name));
  }
  if (in.has("sniper") && in.has("mirror")) ways.emplace_back("`mirror`");
  if (ways.size() > 1) fail("{} cannot be combined; choose one", joined(ways, " and "));
}

}  // namespace

DetectorConfig make_config(const Settings& given, std::span<const int64_t> input_shape,
                           const Settings& implied) {
  Settings stated = given;
  stated.insert(implied.begin(), implied.end());
  SettingReader in{with_preset(stated)};
  check_combination(given, in);
  // WIDER FACE's AP needs all the low scores that voting keeps.
  if (in.has("face_pyramid") && !given.contains("min_score"))
    in.all.at("min_score") = double{kLeastFaceScore};
  if (in.has("face_pyramid") && !given.contains("max_detections"))
    in.all.insert_or_assign("max_detections", double{kMostFaces});
  const std::string nms = in.text("nms");
  DetectorConfig config{
      .input = input_config(in, given, input_shape),
      .preset = in.text("preset"),
      .head = preset_named(stated).make(in),
      .nms = nms == "any-class" ? NmsMode::kAnyClass
             : nms == "none"    ? NmsMode::kNone
                                : NmsMode::kPerClass,
      .nms_iou = in.number("nms_iou", 0, 1),
      .max_detections = static_cast<size_t>(in.integer("max_detections", 0, INT32_MAX)),
      .clip = in.has("clip"),
      .tiles = in.integers("tile", 8, 1 << 20),
      .tile_overlap = in.number("tile_overlap", 0.01, 0.9),
      .tiles_only = in.has("tiles_only"),
      .merge_iou = in.number("merge_iou", 0.01, 1),
      .scales = in.numbers("scales", 0.01, 16),
      .mirror = in.has("mirror"),
      .face_pyramid = in.has("face_pyramid")};
  constexpr double kFaceVoteIou = 0.3;
  config.vote_iou = in.has("vote_iou")    ? in.number("vote_iou", 0.01, 1)
                    : config.face_pyramid ? kFaceVoteIou
                                          : std::max(config.nms_iou, 0.01);
  if (in.has("sniper")) config.sniper = sniper_options(in, config.merge_iou);
  config.nms_was_asked = given.contains("nms");
  config.flip_keypoints = in.integers("flip_keypoints", 0, INT32_MAX);
  config.description = describe_input(config.input);
  check_normalization(config.input, given);
  return config;
}

}  // namespace boresight::detail

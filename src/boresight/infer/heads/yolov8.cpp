// Ultralytics' models, from YOLOv8 on. The usual output is [4 + classes + extra, anchors], with
// boxes as centres and sizes in pixels. End to end it is [detections, 6 + extra]: corners, score
// and class. The extra numbers are a mask's coefficients, the keypoints, or the angle.
#include "boresight/infer/anchors.h"
#include "boresight/infer/head_shapes.h"
#include "boresight/infer/kernels.h"

namespace boresight::detail {
namespace {

enum class YoloTask { kDetect, kSegment, kPose, kObb };

// The extra numbers of each anchor or detection.
struct YoloExtras {
  const float* values;
  size_t source_step, step;

  [[nodiscard]] float at(size_t source, size_t k) const {
    return values[source * source_step + k * step];
  }
};

// The index of the prototypes, [batch, coefficients, height, width], or the number of outputs.
size_t find_prototypes(const HeadOutputs& outputs) {
  const auto fits = [&](const Tensor& tensor) {
    return has_shape(tensor, {static_cast<int64_t>(outputs.batch), -1, -1, -1}) &&
           !tensor.values.empty();
  };
  return std::ranges::find_if(outputs.tensors, fits) - outputs.tensors.begin();
}

MaskField prototype_field(const Tensor& prototypes, size_t item, YoloExtras coefficients) {
  const size_t count = prototypes.shape[1];
  const ImageSize grid = {static_cast<int>(prototypes.shape[3]),
                          static_cast<int>(prototypes.shape[2])};
  const float* const planes = &prototypes.values[item * count * grid.area()];
  return {.grid = grid, .fill = [=](size_t source, const PixelRect& window, float* out) {
            std::vector<float> weights(count);
            for (size_t k = 0; k < count; ++k) weights[k] = coefficients.at(source, k);
            for (size_t y = 0; std::cmp_less(y, window.height); ++y) {
              mix_planes(planes + (window.top + y) * grid.width + window.left, grid.area(), weights,
                         window.width, out + y * window.width);
            }
          }};
}

class Yolov8Head : public Head {
 public:
  Yolov8Head(const SettingReader& settings, YoloTask task)
      : settings_(settings),
        task_(task),
        layout_(settings.text("layout")),
        keep_empty_masks_(settings.has("keep_empty_masks")) {
    if (task != YoloTask::kPose) return;
    const std::vector<int> shape = settings.integers("keypoints", 1, 10000);
    points_ = shape[0];
    point_numbers_ = shape.size() > 1 ? shape[1] : 3;
    if (shape.size() > 2 || point_numbers_ < 2 || point_numbers_ > 3)
      SettingReader::refuse("keypoints", "their number, and then 2 or 3 for the values of each");
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    const bool masks = task_ == YoloTask::kSegment;
    const size_t prototypes = masks ? find_prototypes(outputs) : 1;
    const OutputMatrix all = output_matrix(outputs, prototypes == 0 ? 1 : 0);
    const bool counted_right =
        masks ? outputs.tensors.size() == 2 && prototypes < 2 : outputs.tensors.size() == 1;
    const size_t extra = masks ? (counted_right ? outputs.tensors[prototypes].shape[1] : 32)
                         : task_ == YoloTask::kObb ? 1
                                                   : points_ * point_numbers_;
    const bool usual =
        layout_ == "anchors" || (layout_.empty() && all.columns == decoder.anchors());
    if (!counted_right || (usual ? all.rows < 5 + extra : all.columns != 6 + extra)) {
      decoder.misfit(str("[{0}, 4 + classes{1}, {2}] or [{0}, N, {3}]{4}", outputs.batch,
                         extra > 0 ? str(" + {}", extra) : "", decoder.anchors(), 6 + extra,
                         masks ? " with prototypes" : ""));
    }
    const YoloExtras extras =
        usual ? read_anchors(all, extra, decoder) : read_detections(all, decoder);
    Candidates found = std::move(decoder.found);
    if (masks) {
      MaskField field = prototype_field(outputs.tensors[prototypes], outputs.item, extras);
      field.crop_by_corner = true;
      field.drop_empty = !keep_empty_masks_;
      add_masks(found, std::move(field));
    } else if (task_ == YoloTask::kPose) {
      add_poses(found, points_, [extras, n = point_numbers_](size_t source, size_t k) {
        return std::array{extras.at(source, n * k), extras.at(source, n * k + 1),
                          n == 3 ? extras.at(source, n * k + 2) : 1};
      });
    } else if (task_ == YoloTask::kObb) {
      rotate_candidates(found, [&](size_t source) { return extras.at(source, 0); });
      found.fast_nms = true;
    }
    return found;
  }

 private:
  static YoloExtras read_anchors(const OutputMatrix& all, size_t extra, AnchorDecoder& decoder) {
    const size_t anchors = all.columns;
    const size_t classes = decoder.found.classes = all.rows - 4 - extra;
    decoder.scan(all.row(4), classes * anchors, 1,
                 [&](size_t place) { return std::pair(place % anchors, place / anchors); });
    decoder.emit([&](size_t i) {
      return box_around(all.row(0)[i], all.row(1)[i], all.row(2)[i], all.row(3)[i]);
    });
    return {all.row(4 + classes), 1, anchors};
  }

  YoloExtras read_detections(const OutputMatrix& all, AnchorDecoder& decoder) const {
    for (size_t row = 0; row < all.rows; ++row) {
      const float* v = all.row(row);
      if (v[4] == 0) continue;  // Padding.
      const Xyxy box = task_ == YoloTask::kObb ? box_around(v[0], v[1], v[2], v[3])
                                               : Xyxy{v[0], v[1], v[2], v[3]};
      decoder.found.add(row, box, decoder.probability(v[4]), v[5], settings_.min_score);
    }
    decoder.found.needs_nms = false;
    return {all.values + 6, all.columns, 1};
  }

  AnchorSettings settings_;
  YoloTask task_;
  std::string layout_;  // Empty for "auto".
  bool keep_empty_masks_;
  size_t points_ = 0;
  size_t point_numbers_ = 0;
};

// Only prototypes are certain: an angle or a keypoint looks like a class's score, and other
// families give six numbers for a detection too.
Resemblance resembles_yolov8(const Probe& probe, YoloTask task) {
  const size_t prototypes = find_prototypes(probe);
  const OutputMatrix all = output_matrix(probe, prototypes == 0 ? 1 : 0);
  const bool usual = all.columns == grid_cells(probe.input);
  if (task == YoloTask::kSegment) {
    if (probe.tensors.size() != 2 || prototypes == 2) return Resemblance::kNone;
    const size_t extra = probe.tensors[prototypes].shape[1];
    // YOLOv5's masks of one class have as many columns, but three rows for each cell.
    const bool fits = usual ? all.rows > 4 + extra
                            : all.columns == 6 + extra && all.rows != 3 * grid_cells(probe.input);
    return fits ? Resemblance::kCertain : Resemblance::kNone;
  }
  const size_t least_extra = task == YoloTask::kDetect ? 0 : task == YoloTask::kObb ? 1 : 2;
  const bool end_to_end =
      all.rows <= 1000 && (task == YoloTask::kPose ? all.columns > 6 && all.columns % 3 == 0
                                                   : all.columns == 6 + least_extra);
  if (probe.tensors.size() != 1 || !(usual ? all.rows > 4 + least_extra : end_to_end))
    return Resemblance::kNone;
  return usual && all.rows == 5 ? Resemblance::kCertain : Resemblance::kPossible;
}

HeadSpec yolov8_spec(const char* preset, YoloTask task, const char* shape) {
  using S = SettingSpec;
  HeadSpec spec{
      .preset = preset,
      .defaults = {{"fit", "centered"},
                   {"pad", 114},
                   {"std", 255},
                   {"max_detections", 300},
                   {"clip", task != YoloTask::kObb},
                   {"keypoints", 17}},
      .settings = {{"layout",
                    S::kText,
                    "yolov8: whether it gives anchors or final detections",
                    {"auto", "anchors", "end-to-end"}},
                   {"keypoints", S::kNumbers,
                    "yolov8-pose: their number, and the values of each (default: 17,3)"},
                   {"keep_empty_masks", S::kFlag,
                    "yolov8-seg: keep a detection whose mask is empty"}},
      .make =
          [task](const SettingReader& settings) {
            return std::make_unique<Yolov8Head>(settings, task);
          },
      .recognize = [task](const Probe& probe) { return resembles_yolov8(probe, task); },
      .validation = {{"min_score", task == YoloTask::kObb ? 0.01 : 0.001}, {"labels", "all"}},
      .released = task == YoloTask::kDetect,
      .shape = shape};
  if (task == YoloTask::kSegment) spec.validation.emplace("keep_empty_masks", true);
  return spec;
}

}  // namespace

void add_yolov8_heads(std::vector<HeadSpec>& specs) {
  specs.push_back(yolov8_spec("yolov8", YoloTask::kDetect, ""));
  specs.push_back(yolov8_spec("yolov8-seg", YoloTask::kSegment, "segm"));
  specs.push_back(yolov8_spec("yolov8-pose", YoloTask::kPose, "keypoints"));
  specs.push_back(yolov8_spec("yolov8-obb", YoloTask::kObb, "obb"));
}

}  // namespace boresight::detail

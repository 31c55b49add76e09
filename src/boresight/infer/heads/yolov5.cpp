// Classic YOLOv5, and YOLOv7: [3 x cells, 5 + classes], each row a decoded box, its objectness and
// its classes' scores. Early exports and live modules also give the raw grids, which are not read.
#include "boresight/infer/anchors.h"

namespace boresight::detail {
namespace {

OutputMatrix yolov5_rows(const HeadOutputs& outputs) {
  for (size_t i = 1; i < outputs.tensors.size(); ++i) {
    if (outputs.tensors[i].shape.size() != 5) return {};
  }
  const OutputMatrix all = output_matrix(outputs, 0);
  return all.columns >= 6 && all.rows % 3 == 0 ? all : OutputMatrix();
}

// The P6 models have a fourth grid.
bool has_four_grids(const Probe& probe) {
  return yolov5_rows(probe).rows == 3 * grid_cells(probe.input, {8, 16, 32, 64});
}

Resemblance resembles_yolov5(const Probe& probe) {
  const bool fits = yolov5_rows(probe).rows == 3 * grid_cells(probe.input) || has_four_grids(probe);
  return fits ? Resemblance::kCertain : Resemblance::kNone;
}

void survey_yolov5(const Probe& probe, ModelFacts& facts) {
  if (has_four_grids(probe)) facts.settings.emplace("strides", Setting{8, 16, 32, 64});
}

class Yolov5Head : public Head {
 public:
  explicit Yolov5Head(const SettingReader& settings) : settings_(settings) {
    settings_.per_cell.assign(settings_.strides.size(), 3);
  }

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    const OutputMatrix all = yolov5_rows(outputs);
    if (all.rows != decoder.anchors())
      decoder.misfit(str("[{}, {}, 5 + classes]", outputs.batch, decoder.anchors()));
    decoder.found.classes = all.columns - 5;
    for (size_t row = 0; row < all.rows; ++row) {
      const float* v = all.row(row);
      if (decoder.may_count(v[4])) decoder.scan_row(row, v + 5, decoder.probability(v[4]));
    }
    decoder.emit([&](size_t row) {
      const float* v = all.row(row);
      return box_around(v[0], v[1], v[2], v[3]);
    });
    return std::move(decoder.found);
  }

 private:
  AnchorSettings settings_;
};

}  // namespace

void add_yolov5_heads(std::vector<HeadSpec>& specs) {
  specs.push_back({.preset = "yolov5",
                   .defaults = {{"fit", "centered"},
                                {"pad", 114},
                                {"std", 255},
                                {"nms_iou", 0.45},
                                {"max_detections", 300},
                                {"clip", true}},
                   .make = make_head<Yolov5Head>,
                   .recognize = resembles_yolov5,
                   .survey = survey_yolov5,
                   .validation = {{"min_score", 0.001}, {"labels", "all"}, {"nms_iou", 0.6}}});
}

}  // namespace boresight::detail

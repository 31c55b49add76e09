// Ultralytics' detectors: [4 + classes, anchors], with boxes as centres and sizes in pixels.
#include "boresight/infer/anchors.h"

namespace boresight::detail {
namespace {

class Yolov8Head : public Head {
 public:
  explicit Yolov8Head(const SettingReader& settings) : settings_(settings) {}

  [[nodiscard]] Candidates decode(const HeadOutputs& outputs) const override {
    AnchorDecoder decoder(settings_, outputs);
    const size_t anchors = decoder.anchors();
    const OutputMatrix all = output_matrix(outputs, 0);
    if (all.columns != anchors || all.rows < 5 || outputs.tensors.size() != 1)
      decoder.misfit(str("[{}, 4 + classes, {}]", outputs.batch, anchors));
    decoder.found.classes = all.rows - 4;
    decoder.scan(all.row(4), decoder.found.classes * anchors, 1,
                 [&](size_t place) { return std::pair(place % anchors, place / anchors); });
    decoder.emit([&](size_t i) {
      return box_around(all.row(0)[i], all.row(1)[i], all.row(2)[i], all.row(3)[i]);
    });
    return std::move(decoder.found);
  }

 private:
  AnchorSettings settings_;
};

}  // namespace

void add_yolov8_heads(std::vector<HeadSpec>& specs) {
  specs.push_back({.preset = "yolov8",
                   .defaults = {{"fit", "centered"},
                                {"pad", 114},
                                {"std", 255},
                                {"min_score", 0.01},
                                {"nms_iou", 0.7},
                                {"max_detections", 300},
                                {"clip", true}},
                   .make = make_head<Yolov8Head>});
}

}  // namespace boresight::detail

// Ultralytics' measure for boxes.
#include <algorithm>
#include <cmath>

#include "boresight/shapes/local_similarity.h"

namespace boresight::detail {
namespace {

struct FloatBox {
  explicit FloatBox(const Corners& box)
      : x1(static_cast<float>(box.x1)),
        y1(static_cast<float>(box.y1)),
        x2(static_cast<float>(box.x2)),
        y2(static_cast<float>(box.y2)),
        area((x2 - x1) * (y2 - y1)) {}

  float x1, y1, x2, y2, area;
};

class FloatBoxSimilarity : public LocalSimilarity {
 public:
  explicit FloatBoxSimilarity(const Table& truth) : truth_(truth) {}

  void compare(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    boxes_.clear();
    for (const uint32_t row : detections) boxes_.emplace_back(image.found.corners(row));
    for (uint32_t o = 0; o < objects.size(); ++o) {
      const FloatBox a(truth_.corners(objects[o]));
      for (uint32_t d = 0; d < boxes_.size(); ++d) {
        const FloatBox& b = boxes_[d];
        const float both = std::max(std::min(a.x2, b.x2) - std::max(a.x1, b.x1), 0.0F) *
                           std::max(std::min(a.y2, b.y2) - std::max(a.y1, b.y1), 0.0F);
        const float iou = both / (a.area + b.area - both + kUltralyticsAddend);
        if (iou >= floor) pairs.push_back({d, o, iou});
      }
    }
  }

  void reach_of_detection(const ImageInput& image, uint32_t row, double /*floor*/, Reaches& out) override {
    out.add(image.found.corners(row));
  }
  void reach_of_object(const ImageInput& /*image*/, uint32_t row, double /*floor*/, Reaches& out) override {
    out.add(truth_.corners(row));
  }

 private:
  const Table& truth_;
  std::vector<FloatBox> boxes_;
};

}  // namespace

std::unique_ptr<Similarity> float_box_similarity(const Table& truth) {
  return std::make_unique<FloatBoxSimilarity>(truth);
}

}  // namespace boresight::detail

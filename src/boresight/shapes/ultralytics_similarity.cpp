// Ultralytics' measures for boxes and poses.
#include <algorithm>
#include <cmath>

#include "boresight/geometry/keypoints.h"
#include "boresight/shapes/similarity.h"

namespace boresight::detail {
namespace {

constexpr float kUltralyticsAddend = 1e-7F;

struct FloatBox {
  explicit FloatBox(const Corners& box)
      : x1(static_cast<float>(box.x1)),
        y1(static_cast<float>(box.y1)),
        x2(static_cast<float>(box.x2)),
        y2(static_cast<float>(box.y2)),
        area((x2 - x1) * (y2 - y1)) {}

  float x1, y1, x2, y2, area;
};

class FloatBoxSimilarity : public Similarity {
 public:
  explicit FloatBoxSimilarity(const Table& truth) : truth_(truth) {}

  void find(const ImageInput& image, std::span<const uint32_t> detections,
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

 private:
  const Table& truth_;
  std::vector<FloatBox> boxes_;
};

class BoxScaledPoseSimilarity : public Similarity {
 public:
  BoxScaledPoseSimilarity(const Table& truth, std::span<const double> sigmas)
      : truth_(truth), checker_(pose_similarity(truth, sigmas)), oks_(sigmas) {}

  void check(const ImageInput& image) const override { checker_->check(image); }

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    constexpr double kPersonShareOfBox = 0.53;
    for (uint32_t o = 0; o < objects.size(); ++o) {
      const std::span<const double> pose = truth_.pose(objects[o]);
      if (!any_visible(pose)) continue;
      const Box box = truth_.xywh(objects[o]);
      oks_.set_object(pose, box, kPersonShareOfBox * box.area() + kUltralyticsAddend);
      for (uint32_t d = 0; d < detections.size(); ++d) {
        const double similarity = oks_.to(image.found.pose(detections[d]), floor);
        if (similarity >= floor) pairs.push_back({d, o, similarity});
      }
    }
  }

 private:
  const Table& truth_;
  std::unique_ptr<Similarity> checker_;
  KeypointSimilarity oks_;
};

}  // namespace

std::unique_ptr<Similarity> float_box_similarity(const Table& truth) {
  return std::make_unique<FloatBoxSimilarity>(truth);
}

std::unique_ptr<Similarity> box_scaled_pose_similarity(const Table& truth,
                                                       std::span<const double> sigmas) {
  return std::make_unique<BoxScaledPoseSimilarity>(truth, sigmas);
}

}  // namespace boresight::detail

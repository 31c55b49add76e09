#include "boresight/metrics/similarity.h"

#include "boresight/core/text.h"
#include "boresight/geometry/keypoints.h"

namespace boresight::detail {
namespace {

class BoxSimilarity : public Similarity {
 public:
  explicit BoxSimilarity(const Table& truth) : truth_(truth) {}

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    boxes_.resize(detections.size());
    near_.resize(detections.size());
    for (size_t d = 0; d < detections.size(); ++d)
      boxes_[d] = extent_of(image.found.xywh(detections[d]), floor);
    for (uint32_t o = 0; o < objects.size(); ++o) {
      const Box object = truth_.xywh(objects[o]);
      const bool crowd = (truth_.flags[objects[o]] & kCrowd) != 0;
      const Extent target = extent_of(object, crowd ? 0 : floor);
      // Which boxes overlap is unpredictable, so a pass without branches first sets most aside.
      size_t count = 0;
      for (uint32_t d = 0; d < detections.size(); ++d) {
        const Extent& box = boxes_[d];
        const Point size = (box.high < target.high ? box.high : target.high) -
                           (box.low > target.low ? box.low : target.low);
        near_[count] = d;
        count += int{floor <= 0} |
                 (int{size[0] > 0} & int{size[0] * size[1] >= std::max(box.least, target.least)});
      }
      for (const uint32_t d : std::span(near_).first(count)) {
        const double iou = box_iou(image.found.xywh(detections[d]), object, crowd);
        if (iou >= floor) pairs.push_back({d, o, iou});
      }
    }
  }

 private:
  using Point [[gnu::vector_size(16)]] = double;
  struct Extent {
    Point low, high;
    double least;  // A match overlaps it by more than this.
  };

  static Extent extent_of(const Box& box, double floor) {
    return {Point{box.x, box.y}, Point{box.x + box.w, box.y + box.h}, 0.99 * floor * box.area()};
  }

  const Table& truth_;
  std::vector<Extent> boxes_;
  std::vector<uint32_t> near_;
};

void check_points(const Table& table, size_t row, size_t points) {
  if (table.pose(row).size() == 3 * points) return;
  if (table.pose(row).empty()) {
    fail("{}: there are no keypoints; give them, or score boxes with --iou-type bbox",
         table.where(row));
  }
  fail("{}: there are {} but {}; give a sigma for each point with --keypoint-sigmas",
       table.where(row), counted(table.pose(row).size() / 3, "keypoint"), counted(points, "sigma"));
}

class PoseSimilarity : public Similarity {
 public:
  PoseSimilarity(const Table& truth, std::span<const double> sigmas)
      : truth_(truth), points_(sigmas.size()), oks_(sigmas) {}

  void check(const ImageInput& image) const override {
    for (const uint32_t row : image.rows) check_points(image.found, row, points_);
  }

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    for (uint32_t o = 0; o < objects.size(); ++o) {
      oks_.set_object(truth_.pose(objects[o]), truth_.xywh(objects[o]), truth_.area_of(objects[o]));
      for (uint32_t d = 0; d < detections.size(); ++d) {
        const double similarity = oks_.to(image.found.pose(detections[d]), floor);
        if (similarity >= floor) pairs.push_back({d, o, similarity});
      }
    }
  }

 private:
  const Table& truth_;
  size_t points_;
  KeypointSimilarity oks_;
};

}  // namespace

std::unique_ptr<Similarity> box_similarity(const Table& truth) {
  return std::make_unique<BoxSimilarity>(truth);
}

std::unique_ptr<Similarity> pose_similarity(const Table& truth, std::span<const double> sigmas) {
  return std::make_unique<PoseSimilarity>(truth, sigmas);
}

std::vector<std::string> check_truth_poses(const Truth& truth, size_t points) {
  const Table& table = truth.table;
  if (table.size() > 0 && table.keypoints.empty()) check_points(table, 0, points);
  for (size_t row = 0; row < table.size(); ++row) {
    const bool unlabelled = table.pose(row).empty() && (table.flags[row] & kNoKeypoints) != 0;
    if (!unlabelled && truth.category_of(row) != kNone) check_points(table, row, points);
  }
  return {};
}

}  // namespace boresight::detail

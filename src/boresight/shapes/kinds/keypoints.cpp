// Poses, compared by COCO's object keypoint similarity.
#include "boresight/geometry/keypoints.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

void check_points(const Table& table, size_t row, size_t points) {
  if (table.pose(row).size() == 3 * points) return;
  if (table.pose(row).empty()) {
    fail("{}: there are no keypoints; give them, or score boxes with `iou_type=\"bbox\"`",
         table.where(row));
  }
  fail("{}: there are {} but {}; give a sigma for each point with `keypoint_sigmas`",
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

std::vector<double> sigmas_from(const Settings& settings) {
  return setting(settings, "keypoint_sigmas", coco_keypoint_sigmas());
}

std::vector<std::string> check_poses(const ScoredObjects& truth, const Settings& settings) {
  const std::vector<double> sigmas = sigmas_from(settings);
  if (std::ranges::min(sigmas) <= 0) fail("`keypoint_sigmas` must be positive");
  const Table& table = truth.table;
  if (table.size() > 0 && table.keypoints.empty()) check_points(table, 0, sigmas.size());
  for (size_t row = 0; row < table.size(); ++row) {
    const bool unlabelled = table.pose(row).empty() && (table.flags[row] & kNoKeypoints) != 0;
    if (!unlabelled && truth.category_slot[table.category[row]] != kNone)
      check_points(table, row, sigmas.size());
  }
  return {};
}

}  // namespace

std::unique_ptr<Similarity> pose_similarity(const Table& truth, std::span<const double> sigmas) {
  return std::make_unique<PoseSimilarity>(truth, sigmas);
}

ShapeKind keypoints_kind() {
  return {
      .name = "keypoints",
      .column = ShapeColumn::kKeypoints,
      .measure = "OKS",
      .settings = {{"keypoint_sigmas", SettingSpec::kNumbers,
                    "One for each keypoint (default: COCO's 17)"}},
      .unlabelled_flags = kNoKeypoints,
      .check = check_poses,
      .similarity =
          [](const Table& truth, const Settings& settings) {
            return pose_similarity(truth, sigmas_from(settings));
          },
      .scale =
          [](Table& table, size_t row, Scale scale) {
            if (!table.pose(row).empty())
              table.keypoints[row] = scale.of_points(table.pose(row), 3, table.arena);
          },
      .draw = [](const Table& table, size_t row, const ImageInfo&,
                 Sketch& out) { out.points = table.pose(row); },
  };
}

}  // namespace boresight::detail

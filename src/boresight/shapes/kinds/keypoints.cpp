// Poses, compared by COCO's object keypoint similarity.
#include "boresight/geometry/keypoints.h"

#include <algorithm>

#include "boresight/core/text.h"
#include "boresight/shapes/local_similarity.h"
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

class PoseSimilarity : public LocalSimilarity {
 public:
  PoseSimilarity(const Table& truth, std::span<const double> sigmas, bool scaled_by_box)
      : truth_(truth), points_(sigmas.size()), scaled_by_box_(scaled_by_box), oks_(sigmas) {}

  void check(const ImageInput& image) const override {
    for (const uint32_t row : image.rows) check_points(image.found, row, points_);
  }

  void compare(const ImageInput& image, std::span<const uint32_t> detections,
               std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    // With several objects, it pays to set most pairs aside by their extents.
    const bool sift = objects.size() > 2;
    extents_.resize(detections.size());
    near_.resize(detections.size());
    for (uint32_t d = 0; d < detections.size(); ++d) {
      near_[d] = d;
      if (sift) extents_[d] = keypoint_extent(image.found.pose(detections[d]));
    }
    for (uint32_t o = 0; o < objects.size(); ++o) {
      if (!set_object(objects[o])) continue;
      const size_t count = sift ? find_near(oks_.reach(floor)) : detections.size();
      for (const uint32_t d : std::span(near_).first(count)) {
        const double similarity = oks_.to(image.found.pose(detections[d]), floor);
        if (similarity >= floor) pairs.push_back({d, o, similarity});
      }
    }
  }

  // Point by point: many models put the points that they do not see at the origin.
  void reach_of_detection(const ImageInput& image, uint32_t row, double /*floor*/,
                          Reaches& out) override {
    const std::span<const double> pose = image.found.pose(row);
    for (size_t i = 0; i < pose.size(); i += 3)
      out.add({pose[i], pose[i + 1], pose[i], pose[i + 1]}, static_cast<int>(i / 3));
  }
  void reach_of_object(const ImageInput& /*image*/, uint32_t row, double floor,
                       Reaches& out) override {
    if (!set_object(row)) return;
    for (const auto& [point, region] : oks_.reaches(floor)) out.add(region, point);
  }

 private:
  size_t find_near(const Corners& reach) {
    size_t count = 0;
    for (uint32_t d = 0; d < extents_.size(); ++d) {
      const Corners& at = extents_[d];
      near_[count] = d;
      count += 1 - (int{at.x2 < reach.x1} | int{at.y2 < reach.y1} | int{reach.x2 < at.x1} |
                    int{reach.y2 < at.y1});
    }
    return count;
  }

  // False for an object that nothing matches.
  bool set_object(uint32_t row) {
    constexpr double kPersonShareOfBox = 0.53;
    if (scaled_by_box_ && !any_visible(truth_.pose(row))) return false;
    const Box box = truth_.xywh(row);
    oks_.set_object(
        truth_.pose(row), box,
        scaled_by_box_ ? kPersonShareOfBox * box.area() + kUltralyticsAddend : truth_.area_of(row));
    return true;
  }

  const Table& truth_;
  size_t points_;
  bool scaled_by_box_;
  KeypointSimilarity oks_;
  std::vector<Corners> extents_;
  std::vector<uint32_t> near_;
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
  return std::make_unique<PoseSimilarity>(truth, sigmas, false);
}

std::unique_ptr<Similarity> box_scaled_pose_similarity(const Table& truth,
                                                       std::span<const double> sigmas) {
  return std::make_unique<PoseSimilarity>(truth, sigmas, true);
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

// Masks, compared by Boundary IoU, as in boundary-iou-api.
//
// It never exceeds the masks' own IoU, so only the few pairs that pass on that need boundaries.
#include "boresight/geometry/boundary.h"

#include "boresight/core/text.h"
#include "boresight/labels/complete.h"
#include "boresight/shapes/masks.h"

namespace boresight::detail {
namespace {

class BoundarySimilarity : public Similarity {
 public:
  BoundarySimilarity(const Table& truth, double ratio)
      : truth_(truth), ratio_(ratio), masks_(mask_similarity(truth)) {}

  void check(const ImageInput& image) const override { masks_->check(image); }

  void find(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    candidates_.clear();
    masks_->find(image, detections, objects, floor, candidates_);
    if (candidates_.empty()) return;
    const MaskSize size = size_of_masks(truth_, image.info, image.objects);
    const ImageInfo canvas{.width = size.width, .height = size.height};
    const uint32_t distance = boundary_width(size.height, size.width, ratio_);
    const auto trace = [&](const Table& table, uint32_t row, Band& band) {
      finder_.find(row_mask(table, row, canvas, codec_), size.height, distance, band.edges);
      band.area = mask_area(band.edges);
    };
    if (objects_.size() < objects.size()) objects_.resize(objects.size());
    for (Band& band : std::span(objects_).first(objects.size())) band.area = 0;
    uint32_t traced = kNone;
    for (Pair pair : candidates_) {
      if (pair.similarity > 0 && (truth_.flags[objects[pair.object]] & kCrowd) == 0) {
        Band& object = objects_[pair.object];
        if (object.area == 0) trace(truth_, objects[pair.object], object);
        if (traced != pair.detection) trace(image.found, detections[pair.detection], detection_);
        traced = pair.detection;
        const uint32_t overlap = mask_overlap(detection_.edges, object.edges);
        pair.similarity =
            std::min(pair.similarity, mask_iou(overlap, detection_.area, object.area, false));
      }
      if (pair.similarity >= floor) pairs.push_back(pair);
    }
  }

 private:
  struct Band {
    Edges edges;
    uint32_t area = 0;  // 0 until it is traced.
  };

  const Table& truth_;
  double ratio_;
  std::unique_ptr<Similarity> masks_;
  MaskCodec codec_;
  BoundaryFinder finder_;
  std::vector<Pair> candidates_;
  std::vector<Band> objects_;
  Band detection_;
};

double checked_dilation_ratio(const Settings& settings) {
  const double ratio = setting(settings, "dilation_ratio", kDefaultDilationRatio);
  if (!(ratio > 0 && ratio <= 1))
    fail("`dilation_ratio` is {}; give a share of the image's diagonal, such as 0.02", ratio);
  return ratio;
}

}  // namespace

std::unique_ptr<Similarity> boundary_similarity(const Table& truth, double dilation_ratio) {
  return std::make_unique<BoundarySimilarity>(truth, dilation_ratio);
}

ShapeKind boundary_kind() {
  return {
      .name = "boundary",
      .column = ShapeColumn::kMask,
      .measure = "Boundary IoU",
      .settings = {{"dilation_ratio", SettingSpec::kNumber,
                    "A boundary's width, as a share of the image's diagonal (default: 0.02)"}},
      .check =
          [](const ScoredObjects& truth, const Settings& settings) {
            (void)checked_dilation_ratio(settings);
            return check_masks(truth, settings);
          },
      .similarity =
          [](const Table& truth, const Settings& settings) {
            return boundary_similarity(truth, checked_dilation_ratio(settings));
          },
  };
}

}  // namespace boresight::detail

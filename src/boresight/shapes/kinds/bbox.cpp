// Upright boxes, compared by COCO's IoU.
#include "boresight/core/text.h"
#include "boresight/geometry/quad.h"
#include "boresight/labels/complete.h"
#include "boresight/shapes/local_similarity.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

class BoxSimilarity : public LocalSimilarity {
 public:
  explicit BoxSimilarity(const Table& truth) : truth_(truth) {}

  void compare(const ImageInput& image, std::span<const uint32_t> detections,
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

  void reach_of_detection(const ImageInput& image, uint32_t row, double /*floor*/, Reaches& out) override {
    out.add(corners_of(image.found.xywh(row)));
  }
  void reach_of_object(const ImageInput& /*image*/, uint32_t row, double /*floor*/, Reaches& out) override {
    out.add(corners_of(truth_.xywh(row)));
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

std::vector<std::string> check_upright(const ScoredObjects& truth, const Settings& /*settings*/) {
  // A file that states its own boxes beside its polygons means those boxes.
  if (truth.table.quad.empty() && !truth.table.boxes_from_centres) return {};
  bool any_tilted = false;
  for (size_t row = 0; row < truth.table.size(); ++row) {
    const QuadView quad = row_quad(truth.table, row);
    if (quad.empty()) return {};
    any_tilted |= quad_area(quad) < 0.99 * box_from(quad_bounds(quad)).area();
  }
  if (!any_tilted) return {};
  return {
      str("{}: every object has four corners, as a rotated box has, but only their upright "
          "bounds are scored. For the rotated boxes, pass `iou_type=\"obb\"`; or for DOTA's "
          "rules, `protocol=\"dota\"`.",
          truth.table.source)};
}

}  // namespace

std::unique_ptr<Similarity> box_similarity(const Table& truth) {
  return std::make_unique<BoxSimilarity>(truth);
}

ShapeKind bbox_kind() {
  return {
      .name = "bbox",
      .column = ShapeColumn::kBox,
      .check = check_upright,
      .similarity = [](const Table& truth, const Settings&) { return box_similarity(truth); },
      .scale =
          [](Table& table, size_t row, Scale scale) {
            auto& box = table.box[row];
            box = {box[0] * scale.x, box[1] * scale.y, box[2] * scale.x, box[3] * scale.y};
          },
      .draw = [](const Table& table, size_t row, const ImageInfo&,
                 Sketch& out) { out.box = table.xywh(row); },
  };
}

}  // namespace boresight::detail

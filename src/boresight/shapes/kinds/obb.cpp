// Rotated boxes, compared by the overlap of their quadrilaterals.
#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"
#include "boresight/geometry/quad.h"
#include "boresight/labels/complete.h"
#include "boresight/shapes/local_similarity.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

constexpr double kFarthestCorner = 1e7;

// Aerial images hold thousands of objects, so only those whose reaches touch are compared.
// A Measure has a `Shape`, made from a quad; its `reach(shape, floor)`, outside which nothing is as
// similar as `floor`; and `between(detection, object, crowd, floor)`.
template <typename Measure>
class QuadSimilarity : public LocalSimilarity {
 public:
  // The sweep below is quicker than an index, up to thousands of objects.
  explicit QuadSimilarity(const Table& truth) : LocalSimilarity(4000), truth_(truth) {}

  void compare(const ImageInput& image, std::span<const uint32_t> detections,
            std::span<const uint32_t> objects, double floor, std::vector<Pair>& pairs) override {
    const auto reach_of = [&](const Shape& shape) {
      return floor > 0 ? Measure::reach(shape, floor)
                       : Corners{-HUGE_VAL, -HUGE_VAL, HUGE_VAL, HUGE_VAL};
    };
    objects_.clear();
    for (uint32_t o = 0; o < objects.size(); ++o) {
      const Shape shape(truth_.quad_at(objects[o]));
      objects_.push_back({shape, reach_of(shape), o, (truth_.flags[objects[o]] & kCrowd) != 0});
    }
    std::ranges::sort(objects_, {}, [](const Object& object) { return object.reach.x1; });
    rightmost_.clear();
    for (const Object& object : objects_)
      rightmost_.push_back(
          std::max(object.reach.x2, rightmost_.empty() ? -HUGE_VAL : rightmost_.back()));

    for (uint32_t d = 0; d < detections.size(); ++d) {
      const Shape shape(image.found.quad_at(detections[d]));
      const Corners reach = reach_of(shape);
      for (size_t i = std::ranges::lower_bound(rightmost_, reach.x1) - rightmost_.begin();
           i < objects_.size() && objects_[i].reach.x1 <= reach.x2; ++i) {
        const Object& object = objects_[i];
        if ((int{object.reach.y1 <= reach.y2} & int{reach.y1 <= object.reach.y2} &
             int{reach.x1 <= object.reach.x2}) == 0)
          continue;
        const double similarity = Measure::between(shape, object.shape, object.crowd, floor);
        if (similarity >= floor) pairs.push_back({d, object.place, similarity});
      }
      check_pair_count(image, pairs.size());
    }
  }

  void reach_of_detection(const ImageInput& image, uint32_t row, double floor, Reaches& out) override {
    out.add(Measure::reach(Shape(image.found.quad_at(row)), floor));
  }
  void reach_of_object(const ImageInput& /*image*/, uint32_t row, double floor, Reaches& out) override {
    out.add(Measure::reach(Shape(truth_.quad_at(row)), floor));
  }

 private:
  using Shape = typename Measure::Shape;
  struct Object {
    Shape shape;
    Corners reach;
    uint32_t place;
    bool crowd;
  };

  const Table& truth_;
  std::vector<Object> objects_;    // From left to right.
  std::vector<double> rightmost_;  // The furthest right that any reaches, up to each.
};

struct QuadIou {
  struct Shape {
    explicit Shape(QuadView corners)
        : quad(corners), bounds(quad_bounds(corners)), area(quad_area(corners)) {}

    QuadView quad;
    Corners bounds;
    double area;
  };

  static Corners reach(const Shape& shape, double /*floor*/) { return shape.bounds; }

  static double between(const Shape& found, const Shape& object, bool crowd, double floor) {
    const auto iou_with = [&](double overlap) {
      const double whole = crowd ? found.area : found.area + object.area - overlap;
      return overlap > 0 && whole > 0 ? overlap / whole : 0;
    };
    // The shapes share no more than their bounds do.
    const Corners& a = found.bounds;
    const Corners& b = object.bounds;
    const double most = std::max(std::min(a.x2, b.x2) - std::max(a.x1, b.x1), 0.0) *
                        std::max(std::min(a.y2, b.y2) - std::max(a.y1, b.y1), 0.0);
    if (most < 0.99 * floor * (crowd ? found.area : std::max(found.area, object.area))) return 0;
    return iou_with(quad_overlap(found.quad, object.quad));
  }
};

struct QuadProbIou {
  struct Shape : Gaussian {
    explicit Shape(QuadView corners) : Gaussian(enclosing_rect(corners)) {}
  };

  // Centres d apart along an axis have a Bhattacharyya distance of at least d² / 4(σ₁ + σ₂)².
  static Corners reach(const Shape& shape, double floor) {
    const double sigmas = 2.01 * std::sqrt(1e-6 - std::log(floor * (2 - floor)));
    const double x = sigmas * std::sqrt(shape.xx);
    const double y = sigmas * std::sqrt(shape.yy);
    return {shape.x - x, shape.y - y, shape.x + x, shape.y + y};
  }

  static double between(const Shape& found, const Shape& object, bool /*crowd*/, double /*floor*/) {
    return prob_iou(found, object);
  }
};

// YOLO's rows and many COCO files can say "rotated box" only as a polygon of four points.
void adopt_quads(Table& table, Side side) {
  if (table.size() > 0 && table.in_fractions) {
    fail(
        "{}: the images were not found, and their sizes are needed; give their folder with "
        "`image_dir`",
        table.source);
  }
  table.quad.resize(table.size(), {});
  const bool sized = side == Side::kTruth && !table.area.empty();
  table.area.resize(table.size());
  for (size_t row = 0; row < table.size(); ++row) {
    table.quad[row] = row_quad(table, row);
    if (table.quad[row].empty()) {
      fail(
          "{}: there is no rotated box; give its four corners, as `rotated_boxes`, as \"poly\" in "
          "JSON, or as a polygon of four points",
          table.where(row));
    }
    for (const double value : table.quad[row]) {
      if (std::abs(value) > kFarthestCorner)
        fail("{}: a corner is at {}, and the limit is ±{}", table.where(row), value,
             kFarthestCorner);
    }
    if (!sized || (table.flags[row] & kNoArea) != 0) table.area[row] = quad_area(table.quad[row]);
    table.flags[row] &= ~kNoArea;
  }
  table.mask.clear();
  // Detections come in batches, and only a warning without a count is the same for all of them.
  if (side == Side::kDetections && std::ranges::any_of(table.quad, edges_cross)) {
    table.warnings.push_back(
        str("{}: in some detections two edges cross, so their overlaps mean nothing. Give the "
            "corners in order around the shape.",
            table.source));
  }
}

std::vector<std::string> check_quads(const ScoredObjects& truth, const Settings& /*settings*/) {
  std::vector<size_t> crossed;
  for (size_t row = 0; row < truth.table.size(); ++row) {
    if (edges_cross(truth.table.quad_at(row))) crossed.push_back(row);
  }
  if (crossed.empty()) return {};
  return {
      str("{}: two of its edges cross, so its overlaps mean nothing ({} in all). Give the "
          "corners in order around the shape.",
          truth.table.where(crossed[0]), counted(crossed.size(), "object"))};
}

}  // namespace

std::unique_ptr<Similarity> quad_similarity(const Table& truth) {
  return std::make_unique<QuadSimilarity<QuadIou>>(truth);
}

std::unique_ptr<Similarity> gaussian_similarity(const Table& truth) {
  return std::make_unique<QuadSimilarity<QuadProbIou>>(truth);
}

ShapeKind obb_kind() {
  return {
      .name = "obb",
      .column = ShapeColumn::kQuad,
      .prepare = adopt_quads,
      .check = check_quads,
      .similarity = [](const Table& truth, const Settings&) { return quad_similarity(truth); },
      .scale =
          [](Table& table, size_t row, Scale scale) {
            if (!table.quad_at(row).empty())
              table.quad[row] = scale.of_points(table.quad[row], 2, table.arena);
          },
      .draw = [](const Table& table, size_t row, const ImageInfo&,
                 Sketch& out) { out.outline = table.quad_at(row); },
  };
}

}  // namespace boresight::detail

#include "boresight/infer/drawing.h"

#include "boresight/core/text.h"
#include "boresight/image/draw.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {
namespace {

void add_pose_lines(std::span<const double> pose, DrawnBox& box) {
  constexpr double kLeastConfidence = 0.5;
  constexpr size_t kCocoPoints = 17;
  // Eyes and ears, arms, the trunk, and legs.
  constexpr std::array<std::array<size_t, 2>, 16> kCocoLimbs = {{{0, 1},
                                                                 {0, 2},
                                                                 {1, 3},
                                                                 {2, 4},
                                                                 {5, 7},
                                                                 {7, 9},
                                                                 {6, 8},
                                                                 {8, 10},
                                                                 {5, 6},
                                                                 {5, 11},
                                                                 {6, 12},
                                                                 {11, 12},
                                                                 {11, 13},
                                                                 {13, 15},
                                                                 {12, 14},
                                                                 {14, 16}}};
  const auto join = [&](size_t a, size_t b) {
    if (std::min(pose[3 * a + 2], pose[3 * b + 2]) >= kLeastConfidence)
      box.lines.push_back({pose[3 * a], pose[3 * a + 1], pose[3 * b], pose[3 * b + 1]});
  };
  for (size_t k = 0; k < pose.size() / 3; ++k) join(k, k);
  if (pose.size() != 3 * kCocoPoints) return;
  for (const auto& [a, b] : kCocoLimbs) join(a, b);
}

void add_outline(std::span<const double> ring, DrawnBox& box) {
  size_t top = 0;
  for (size_t i = 0, last = ring.size() - 2; i < ring.size(); last = i, i += 2) {
    box.lines.push_back({ring[last], ring[last + 1], ring[i], ring[i + 1]});
    if (ring[i + 1] < ring[top + 1]) top = i;
  }
  box.framed = false;
  box.xyxy[0] = ring[top];  // The label sits on the highest corner.
}

}  // namespace

void draw_detections(Image& image, const Table& found, const ModelClasses& classes,
                     double min_score) {
  const ImageInfo canvas{.width = static_cast<uint32_t>(image.size.width),
                         .height = static_cast<uint32_t>(image.size.height)};
  std::vector<DrawnBox> boxes;
  for (size_t row = found.size(); row-- > 0;) {  // The best go on top.
    if (found.score[row] < min_score) continue;
    const int64_t label = found.category_ids[found.category[row]].integer();
    const auto [id, name, frequency] = classes[label];
    const Sketch sketch = sketch_of(found, row, canvas);
    DrawnBox box{found.box[row], str("{} {:.2f}", name.empty() ? id.str() : name, found.score[row]),
                 class_color(label)};
    if (sketch.mask) box.mask.assign(sketch.mask->begin(), sketch.mask->end());
    if (!sketch.outline.empty()) add_outline(sketch.outline, box);
    add_pose_lines(sketch.points, box);
    boxes.push_back(std::move(box));
  }
  draw_boxes(image, boxes);
}

}  // namespace boresight::detail

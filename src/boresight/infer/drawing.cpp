#include "boresight/infer/drawing.h"

#include "boresight/core/text.h"
#include "boresight/image/draw.h"
#include "boresight/shapes/shape_kind.h"

namespace boresight::detail {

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

#include "boresight/loader/augment.h"

#include <algorithm>

#include "boresight/core/random.h"

namespace boresight::detail {

int draw_stride(const ClipOptions& options, uint64_t seed) {
  const bool doubled = *options.augment && options.random_stride && Random({seed, 1}).chance(0.5);
  return options.sampling_rate * (doubled ? 2 : 1);
}

ClipView draw_view(const ClipOptions& options, ImageSize frame, uint64_t seed) {
  if (!*options.augment) return {{0, 0, frame.width, frame.height}};
  // Every draw is made even if its option is off, so that one option never disturbs the others.
  Random random(seed);
  const auto margin = [&](int side) {
    const auto most = static_cast<int>(side * options.jitter);
    return static_cast<int>(random.between(-most, most));
  };
  const auto factor = [&](double most) {
    const double up = random.uniform(1, most);
    return random.chance(0.5) ? up : 1 / up;
  };
  const int left = margin(frame.width);
  const int right = margin(frame.width);
  const int top = margin(frame.height);
  const int bottom = margin(frame.height);
  return {{left, top, frame.width - left - right, frame.height - top - bottom},
          random.chance(0.5) && options.mirror,
          {random.uniform(-options.hue, options.hue), factor(options.saturation),
           factor(options.exposure)}};
}

ClipTarget target_in_view(const ClipIndex& index, const KeyFrame& key, ImageSize frame,
                          const ClipView& view) {
  const bool augmented = *index.options.augment;
  const auto place = [&](double value, int side, int start, int length) {
    const double share = ((index.boxes_are_fractions ? value * side : value) - start) / length;
    return augmented ? std::clamp(share, 0.0, 0.999) : share;
  };
  const size_t classes = index.options.class_count;
  const Table& table = index.annotations;
  ClipTarget target = {table.image_ids[key.image], frame};
  const std::array<double, 4>* last_box = nullptr;
  for (const uint32_t row : index.rows[key.image]) {
    const Corners box = table.corners(row);
    const double x1 = place(box.x1, frame.width, view.crop.left, view.crop.width);
    const double y1 = place(box.y1, frame.height, view.crop.top, view.crop.height);
    const double x2 = place(box.x2, frame.width, view.crop.left, view.crop.width);
    const double y2 = place(box.y2, frame.height, view.crop.top, view.crop.height);
    if (augmented && ((x2 - x1) * frame.width < 1 || (y2 - y1) * frame.height < 1)) continue;
    if (!index.multi_label || last_box == nullptr || *last_box != table.box[row]) {
      for (const double value : {view.mirrored ? 1 - x2 : x1, y1, view.mirrored ? 1 - x1 : x2, y2})
        target.boxes_xyxy.push_back(static_cast<float>(value));
      target.labels.resize(target.labels.size() + (index.multi_label ? classes : 1));
    }
    last_box = &table.box[row];
    const Id& category = table.category_ids[table.category[row]];
    if (!index.multi_label) {
      target.labels.back() = category.integer() - 1;
    } else if (category != kClassless) {
      target.labels[target.labels.size() - classes + category.integer() - 1] = 1;
    }
  }
  return target;
}

}  // namespace boresight::detail

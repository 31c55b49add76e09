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
  ClipTarget target = {key.id, frame};
  for (const Actor& actor : key.actors) {
    const double x1 = place(actor.xyxy[0], frame.width, view.crop.left, view.crop.width);
    const double y1 = place(actor.xyxy[1], frame.height, view.crop.top, view.crop.height);
    const double x2 = place(actor.xyxy[2], frame.width, view.crop.left, view.crop.width);
    const double y2 = place(actor.xyxy[3], frame.height, view.crop.top, view.crop.height);
    if (augmented && ((x2 - x1) * frame.width < 1 || (y2 - y1) * frame.height < 1)) continue;
    for (const double value : {view.mirrored ? 1 - x2 : x1, y1, view.mirrored ? 1 - x1 : x2, y2}) {
      target.boxes_xyxy.push_back(static_cast<float>(value));
    }
    if (index.multi_label) {
      const size_t row = target.labels.size();
      target.labels.resize(row + index.options.class_count);
      for (const int c : actor.classes) target.labels[row + c] = 1;
    } else {
      target.labels.push_back(actor.classes[0]);
    }
  }
  return target;
}

}  // namespace boresight::detail

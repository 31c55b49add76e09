#include "boresight/geometry/sniper.h"

#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/geometry/box_index.h"
#include "boresight/geometry/overlap.h"
#include "boresight/geometry/survivors.h"

namespace boresight {
namespace detail {
namespace {

double chip_scale(ImageSize image, int target_size) {
  return static_cast<double>(target_size) / std::max(image.width, image.height);
}

int chip_steps(int length, const SniperOptions& options) {
  constexpr int kUncoveredStrip = 20;
  const int rest = length - (options.chip_size - options.chip_stride);
  return std::max(
      1, rest / options.chip_stride + (rest % options.chip_stride > kUncoveredStrip ? 1 : 0));
}

void clip_chip_box(Detection& box, ImageSize image, bool as_reference) {
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  auto& [x1, y1, x2, y2] = box.xyxy;
  if (as_reference) {
    box.label = std::clamp(box.label, 0, image.width - 1);
    box.score = std::clamp(box.score, 0.0F, height - 1);
    x1 = std::clamp(x1, 1.0F, width);
    y1 = std::clamp(y1, 1.0F, height);
  } else {
    box.xyxy = {std::clamp(x1, 0.0F, width - 1), std::clamp(y1, 0.0F, height - 1),
                std::clamp(x2, 1.0F, width), std::clamp(y2, 1.0F, height)};
  }
}

bool suits_scale(const Detection& box, ImageSize image, size_t scale_index,
                 const SniperOptions& options) {
  const double width = std::trunc(box.xyxy[2] - box.xyxy[0]);
  const double height = std::trunc(box.xyxy[3] - box.xyxy[1]);
  const double share = std::max(width, height) / std::max(image.width, image.height);
  const auto [low, high] = options.valid_ranges[scale_index];
  return share >= low && (high <= 0 || share < high) &&
         std::min(width, height) * chip_scale(image, options.target_sizes[scale_index]) >= 2;
}

}  // namespace
}  // namespace detail

void SniperOptions::check() const {
  using detail::fail;
  constexpr int kLongest = 1 << 20;
  if (target_sizes.empty() || std::ranges::min(target_sizes) < 1 ||
      std::ranges::max(target_sizes) > kLongest)
    fail("SNIPER needs one or more target sizes, each from 1 to {}", kLongest);
  if (valid_ranges.size() != target_sizes.size()) {
    fail("SNIPER has {} and {}; give a range for each size (`sniper_ranges`)",
         detail::counted(target_sizes.size(), "target size"),
         detail::counted(valid_ranges.size(), "valid range"));
  }
  for (const auto& [low, high] : valid_ranges) {
    if (std::isnan(low) || !(high <= 0 || low < high))
      fail("SNIPER's valid range from {} to {} is empty; give the low end first", low, high);
  }
  if (chip_stride < 1 || chip_stride > chip_size || chip_size > kLongest) {
    fail("SNIPER's chip_stride is {} and its chip_size {}; the stride must be from 1 to the size",
         chip_stride, chip_size);
  }
  if (std::ranges::max(target_sizes) / chip_stride > 1000)
    fail("SNIPER's chip_stride of {} makes over 1000 chips a row; raise it", chip_stride);
  if (!(nms_iou > 0 && nms_iou <= 1))
    fail("SNIPER's nms_iou is {}; it must be above 0 and at most 1", nms_iou);
}

std::vector<Chip> sniper_chips(ImageSize image, const SniperOptions& options) {
  options.check();
  if (std::min(image.width, image.height) < 1)
    detail::fail("the image is {} x {} pixels; it cannot be empty", image.width, image.height);
  std::vector<Chip> chips;
  for (size_t index = 0; index < options.target_sizes.size(); ++index) {
    const double scale = detail::chip_scale(image, options.target_sizes[index]);
    const int width = static_cast<int>(scale * image.width);
    const int height = static_cast<int>(scale * image.height);
    const auto back = [&](int value) {
      return static_cast<float>(value) / static_cast<float>(scale);
    };
    for (int row = 0; row < detail::chip_steps(height, options); ++row) {
      for (int column = 0; column < detail::chip_steps(width, options); ++column) {
        const int x = column * options.chip_stride;
        const int y = row * options.chip_stride;
        chips.push_back({{back(x), back(y), back(std::min(x + options.chip_size, width)),
                          back(std::min(y + options.chip_size, height))},
                         index});
      }
    }
  }
  return chips;
}

detail::Survivors detail::chip_survivors(ImageSize image,
                                         std::span<const std::vector<Detection>> found,
                                         const SniperOptions& options,
                                         const ShapeOverlap& overlap) {
  const std::vector<Chip> chips = sniper_chips(image, options);
  if (found.size() != chips.size()) {
    fail("an image of {} x {} has {}, but there are detections for {}; give a list for each",
         image.width, image.height, counted(chips.size(), "chip"), found.size());
  }
  Survivors suited;
  for (uint32_t i = 0, first = 0; i < chips.size(); first += found[i++].size()) {
    for (const uint32_t source : best_first(found[i])) {
      Detection box = found[i][source];
      for (size_t k = 0; k < 4; ++k) box.xyxy[k] += chips[i].xyxy[k % 2];
      clip_chip_box(box, image, options.reference_clipping);
      if (suits_scale(box, image, chips[i].scale_index, options)) suited.add(box, first + source);
    }
  }

  enum State : uint8_t { kOpen, kKept, kGone };
  const std::vector<Detection>& all = suited.boxes;
  const BoxIndex index(all, false);
  std::vector<State> states(all.size(), kOpen);
  for (const uint32_t i : best_first(all)) {
    if (states[i] == kGone) continue;
    check_interrupt();
    states[i] = kKept;
    index.search(all[i], 1, [&](uint32_t other) {
      if (states[other] != kOpen) return;
      const double iou = overlap ? overlap(suited.sources[i], suited.sources[other])
                                 : corner_iou(all[i].xyxy, all[other].xyxy, 1.0F);
      if (iou >= static_cast<float>(options.nms_iou)) states[other] = kGone;
    });
  }
  Survivors kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (states[i] == kKept) kept.add(all[i], suited.sources[i]);
  }
  if (options.max_per_image > 0 && kept.boxes.size() > options.max_per_image) {
    kept = kept.sorted();
    kept.truncate(options.max_per_image);
  }
  return kept;
}

std::vector<Detection> merge_chips(ImageSize image, std::span<const std::vector<Detection>> found,
                                   const SniperOptions& options) {
  return detail::chip_survivors(image, found, options).boxes;
}

}  // namespace boresight

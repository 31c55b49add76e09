#include "boresight/infer/plan.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

std::vector<int> tile_starts(int length, int tile, double overlap) {
  const int step = std::max(1, tile - std::max(1, static_cast<int>(tile * overlap)));
  std::vector<int> starts;
  for (int start = 0; start + tile < length; start += step) starts.push_back(start);
  starts.push_back(std::max(0, length - tile));
  return starts;
}

View whole_view(const InputConfig& config, const PixelRect& rect) {
  return fitted_view(config.fitting(), rect, {rect.width, rect.height});
}

std::vector<View> fitted_views(const DetectorConfig& config, ImageSize image) {
  std::vector<View> views;
  bool whole = config.tiles.empty() || !config.tiles_only;
  for (const int side : config.tiles) {
    const std::vector<PixelRect> grid = tile_grid(image, {side, side}, config.tile_overlap);
    if (grid.size() == 1) {
      whole = true;
      continue;
    }
    for (const PixelRect& rect : grid) views.push_back(whole_view(config.input, rect));
  }
  if (whole) views.push_back(whole_view(config.input, {0, 0, image.width, image.height}));
  return views;
}

// A model of free size takes the scaled image whole. Another takes it in tiles, and so does any
// model if the whole would need too much memory.
std::vector<View> scaled_views(const DetectorConfig& config, ImageSize image, double scale) {
  constexpr double kLongestFreeSide = 4096;
  const InputConfig& input = config.input;
  const auto free_side = [&](int length) {
    const double wanted = std::clamp(std::round(length * scale), 1.0, kLongestFreeSide);
    return static_cast<int>(std::ceil(wanted / input.multiple)) * input.multiple;
  };
  const ImageSize size =
      input.size_is_free ? ImageSize{free_side(image.width), free_side(image.height)} : input.size;
  const auto covered = [&](int side, int length) {
    return std::round(length * scale) <= side ? length
                                              : std::max(1, static_cast<int>(side / scale));
  };
  const ImageSize tile = {covered(size.width, image.width), covered(size.height, image.height)};
  std::vector<View> views;
  for (const PixelRect& rect : tile_grid(image, tile, config.tile_overlap))
    views.push_back(scaled_view(rect, scale, size));
  return views;
}

std::vector<View> chip_views(const DetectorConfig& config, ImageSize image) {
  const SniperOptions& options = *config.sniper;
  std::vector<View> views;
  for (const Chip& chip : sniper_chips(image, options)) {
    const auto pixel = [](float value, int low, int high) {
      return std::clamp(static_cast<int>(std::lround(value)), low, high);
    };
    const int left = pixel(chip.xyxy[0], 0, image.width - 1);
    const int top = pixel(chip.xyxy[1], 0, image.height - 1);
    const PixelRect rect = {left, top, pixel(chip.xyxy[2], left + 1, image.width) - left,
                            pixel(chip.xyxy[3], top + 1, image.height) - top};
    // A chip that the image's edge cuts short keeps the scale of the others.
    const double full = static_cast<double>(options.chip_size) *
                        std::max(image.width, image.height) /
                        options.target_sizes[chip.scale_index];
    const int side = std::max({rect.width, rect.height, static_cast<int>(std::min(full, 1e9))});
    views.push_back(fitted_view(config.input.fitting(), rect, {side, side}));
  }
  return views;
}

}  // namespace

std::vector<PixelRect> tile_grid(ImageSize image, ImageSize tile, double overlap) {
  constexpr size_t kMostTiles = 1'000'000;
  const std::vector<int> lefts = tile_starts(image.width, tile.width, overlap);
  const std::vector<int> tops = tile_starts(image.height, tile.height, overlap);
  if (lefts.size() * tops.size() > kMostTiles) {
    fail("tiles of {} x {} cut it into {} pieces; use larger ones", tile.width, tile.height,
         lefts.size() * tops.size());
  }
  std::vector<PixelRect> grid;
  for (const int top : tops) {
    for (const int left : lefts) {
      grid.push_back(
          {left, top, std::min(tile.width, image.width), std::min(tile.height, image.height)});
    }
  }
  return grid;
}

std::vector<Pass> face_passes(ImageSize image) {
  // The largest scale, which the reference chose to fit its GPU's memory.
  double most = std::sqrt(678.0 * 1024 * 4 / static_cast<double>(image.area()));
  most = std::floor(most * 100) / 100 - 0.3;
  most -= most >= 5     ? 0.5
          : most >= 4   ? 0.4
          : most >= 3   ? 0.3
          : most >= 2   ? 0.2
          : most >= 1.5 ? 0.1
                        : 0;
  most = std::max(most, 0.1);

  const double small = most < 0.75 ? most / 2 : 0.5;
  const double big = most > 1 ? std::min(2.0, most) : (small + most) / 2;
  const Pass::Keep big_keeps = big > 1 ? Pass::kSmall : Pass::kLarge;
  std::vector<Pass> passes = {{std::min(most, 1.0)},
                              {std::min(most, 1.0), true},
                              {small, false, Pass::kLarge},
                              {big, false, big_keeps}};
  if (most > 2) {
    for (int scale = 4; scale < most; scale *= 2)
      passes.push_back({static_cast<double>(scale), false, big_keeps});
    passes.push_back({most, false, big_keeps});
  }
  passes.push_back({0.25, false, Pass::kLarge});
  for (const double scale : {0.75, 1.25, 1.5, 1.75}) {
    if (scale <= most) passes.push_back({scale, false, scale > 1 ? Pass::kSmall : Pass::kLarge});
  }
  return passes;
}

Plan make_plan(const DetectorConfig& config, ImageSize image) {
  if (std::min(image.width, image.height) < 1)
    fail("it is {} x {} pixels; an image cannot be empty", image.width, image.height);
  if (config.sniper) return {image, {}, chip_views(config, image)};
  Plan plan{image};
  if (config.face_pyramid) {
    plan.passes = face_passes(image);
  } else {
    for (const double scale : config.scales.empty() ? std::vector{0.0} : config.scales) {
      plan.passes.push_back({scale});
      if (config.mirror) plan.passes.push_back({scale, true});
    }
  }
  for (Pass& pass : plan.passes) {
    for (View& view :
         pass.scale > 0 ? scaled_views(config, image, pass.scale) : fitted_views(config, image)) {
      view.mirror = pass.mirror;
      plan.views.push_back(view);
      ++pass.views;
    }
  }
  return plan;
}

}  // namespace boresight::detail

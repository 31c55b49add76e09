#include "boresight/loader/image_layout.h"

#include <cmath>
#include <numbers>

#include "boresight/core/random.h"

namespace boresight::detail {
namespace {

// Every draw is made even if its option is off, so that one option never disturbs the others.
Layer draw_layer(const ImageAugmentation& options, ImageSize input, Random& random) {
  const auto within = [&](double most) { return random.uniform(-most, most); };
  const auto factor = [&](double most) {
    const double up = random.uniform(1, most);
    return random.chance(0.5) ? up : 1 / up;
  };
  Layer layer = {random.chance(options.mosaic), static_cast<int>(random.below(4))};
  // Unscaled, the tiles may meet anywhere in the input.
  const Affine corner = {.x0 = within(input.width / 2.0), .y0 = within(input.height / 2.0)};
  const double scale = 1 + within(options.scale);
  const double angle = within(options.rotation) * std::numbers::pi / 180;
  const Affine turn = {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0};
  const Affine shift = {.x0 = input.width * (0.5 + within(options.shift)),
                        .y0 = input.height * (0.5 + within(options.shift))};
  const Affine resize = Affine::scaling(random.chance(options.mirror) ? -scale : scale, scale);
  layer.to_input = shift * turn * resize * (layer.is_mosaic ? corner : Affine());
  layer.colors = {within(options.hue), factor(options.saturation), factor(options.exposure)};
  return layer;
}

}  // namespace

Affine Layer::placement(int tile, const View& view) const {
  const auto [left, top, width, height] = view.placed;
  const Affine corner =
      is_mosaic ? Affine::moving(tile % 2 == 0 ? -width : 0, tile < 2 ? -height : 0)
                : Affine::moving(left - view.input.width / 2.0, top - view.input.height / 2.0);
  return to_input * corner *
         Affine::scaling(1.0 * width / view.source.width, 1.0 * height / view.source.height);
}

SampleLayout draw_layout(const ImageAugmentation& augmentation, ImageSize input, uint64_t seed) {
  Random random(seed);
  SampleLayout layout;
  layout.layers.push_back(draw_layer(augmentation, input, random));
  if (random.chance(augmentation.mixup)) {
    layout.layers.push_back(draw_layer(augmentation, input, random));
    layout.second_weight = static_cast<int>(random.between(102, 154));  // 0.4 to 0.6.
  }
  return layout;
}

}  // namespace boresight::detail

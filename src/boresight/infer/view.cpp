#include "boresight/infer/view.h"

#include <algorithm>
#include <cmath>

#include "boresight/image/resize.h"
#include "boresight/infer/kernels.h"

namespace boresight::detail {
namespace {

int scaled_length(double length, int limit) {
  return static_cast<int>(std::clamp<double>(length, 1, limit));
}

}  // namespace

std::array<float, 4> View::image_from_input(const std::array<float, 4>& xyxy) const {
  const auto x = [&](double value) {
    const double inside = mirror ? placed.left + placed.width - value : value - placed.left;
    return static_cast<float>(source.left + inside / scale_x);
  };
  const auto y = [&](double value) {
    return static_cast<float>(source.top + (value - placed.top) / scale_y);
  };
  return {x(xyxy[mirror ? 2 : 0]), y(xyxy[1]), x(xyxy[mirror ? 0 : 2]), y(xyxy[3])};
}

View fitted_view(const InputConfig& config, const PixelRect& source, ImageSize frame) {
  const auto [width, height] = config.size;
  View view{.source = source,
            .input = config.size,
            .scale_x = static_cast<double>(width) / frame.width,
            .scale_y = static_cast<double>(height) / frame.height};
  if (config.fit != Fit::kStretch)
    view.scale_x = view.scale_y = std::min(view.scale_x, view.scale_y);
  // YOLOX cuts the fraction off; Ultralytics rounds it.
  const auto whole = [&](double v) {
    return config.fit == Fit::kLetterbox ? v : std::nearbyint(v);
  };
  view.placed.width = scaled_length(whole(source.width * view.scale_x), width);
  view.placed.height = scaled_length(whole(source.height * view.scale_y), height);
  if (config.fit == Fit::kCentered) {
    view.placed.left = (width - view.placed.width) / 2;
    view.placed.top = (height - view.placed.height) / 2;
  }
  return view;
}

View scaled_view(const PixelRect& source, double scale, ImageSize input) {
  const int width = scaled_length(std::round(source.width * scale), input.width);
  const int height = scaled_length(std::round(source.height * scale), input.height);
  return {source,
          input,
          {0, 0, width, height},
          static_cast<double>(width) / source.width,
          static_cast<double>(height) / source.height};
}

void fill_input(const InputConfig& config, const ImageView& image, const View& view, float* out) {
  const PixelRect& placed = view.placed;
  const size_t width = view.input.width;
  const size_t area = view.input.area();
  const size_t start = placed.top * width + placed.left;
  // These three are in the image's order of channels.
  std::array<float, 3> mean{};
  std::array<float, 3> deviation{};
  std::array<float*, 3> planes{};
  for (size_t colour = 0; colour < 3; ++colour) {
    const size_t channel = config.bgr ? 2 - colour : colour;
    mean[colour] = config.mean[channel];
    deviation[colour] = config.deviation[channel];
    float* const plane = planes[colour] = out + channel * area;
    const float pad = (config.pad - mean[colour]) * (1 / deviation[colour]);
    size_t filled = 0;
    for (int y = 0; y < placed.height; ++y) {
      std::fill(plane + filled, plane + start + y * width, pad);
      filled = start + y * width + placed.width;
    }
    std::fill(plane + filled, plane + area, pad);
  }
  const ImageView part = image.crop(view.source);
  Resizer(part.size, {0, 0, part.size.width, part.size.height}, {placed.width, placed.height},
          Filter::kBilinear, view.mirror)
      .run(part, [&](int y, const uint8_t* row) {
        const size_t at = start + y * width;
        normalize_row(row, placed.width, mean, deviation,
                      {planes[0] + at, planes[1] + at, planes[2] + at});
      });
}

}  // namespace boresight::detail

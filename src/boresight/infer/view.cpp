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

View unpadded_view(const InputConfig& config, const PixelRect& source, ImageSize frame) {
  const auto [least, most] = std::minmax(config.size.width, config.size.height);
  const auto [shorter, longer] = std::minmax(frame.width, frame.height);
  const double scale = config.fit == Fit::kShortest
                           ? std::min(1.0 * least / shorter, 1.0 * most / longer)
                           : std::min({1.0, 1.0 * config.size.width / frame.width,
                                       1.0 * config.size.height / frame.height});
  // As Hugging Face's processors do: the short side is rounded, and the long one cut.
  const auto side = [&](int length, int other) {
    return scaled_length(length <= other ? std::nearbyint(length * scale) : length * scale + 1e-9,
                         most);
  };
  const ImageSize size = {side(source.width, source.height), side(source.height, source.width)};
  return {source,
          size,
          {0, 0, size.width, size.height},
          1.0 * size.width / source.width,
          1.0 * size.height / source.height};
}

}  // namespace

std::array<double, 2> View::image_from_input(double x, double y) const {
  const double inside = mirror ? placed.left + placed.width - x : x - placed.left;
  return {source.left + inside / scale_x, source.top + (y - placed.top) / scale_y};
}

std::array<float, 4> View::image_from_input(const std::array<float, 4>& xyxy) const {
  const auto [x1, y1] = image_from_input(xyxy[mirror ? 2 : 0], xyxy[1]);
  const auto [x2, y2] = image_from_input(xyxy[mirror ? 0 : 2], xyxy[3]);
  return {static_cast<float>(x1), static_cast<float>(y1), static_cast<float>(x2),
          static_cast<float>(y2)};
}

View fitted_view(const InputConfig& config, const PixelRect& source, ImageSize frame) {
  if (config.fit == Fit::kShortest || config.fit == Fit::kOriginal)
    return unpadded_view(config, source, frame);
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
  if (config.fit == Fit::kTight) {
    const auto padded = [&](int length) {
      return (length + config.multiple - 1) / config.multiple * config.multiple;
    };
    view.input = {padded(view.placed.width), padded(view.placed.height)};
  }
  if (config.fit == Fit::kCentered || config.fit == Fit::kTight) {
    view.placed.left = (view.input.width - view.placed.width) / 2;
    view.placed.top = (view.input.height - view.placed.height) / 2;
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
          config.filter, view.mirror)
      .run(part, [&](int y, const uint8_t* row) {
        const size_t at = start + y * width;
        normalize_row(row, placed.width, mean, deviation,
                      {planes[0] + at, planes[1] + at, planes[2] + at});
      });
}

}  // namespace boresight::detail

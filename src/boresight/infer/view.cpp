#include "boresight/infer/view.h"

#include <algorithm>

#include "boresight/image/resize.h"
#include "boresight/infer/kernels.h"

namespace boresight::detail {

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
  const auto row_at = [&](int y) {
    const size_t at = start + y * width;
    return std::array{planes[0] + at, planes[1] + at, planes[2] + at};
  };
  const ImageSize size = {placed.width, placed.height};
  if (part.size == size && !view.mirror) {
    for (int y = 0; y < size.height; ++y)
      normalize_packed_row(part.row(y), size.width, mean, deviation, row_at(y));
    return;
  }
  Resizer(part.size, {0, 0, part.size.width, part.size.height}, size, config.filter, view.mirror)
      .run(part, [&](int y, const uint8_t* row) {
        normalize_row(row, size.width, mean, deviation, row_at(y));
      });
}

}  // namespace boresight::detail

#include "boresight/image/view.h"

#include <algorithm>
#include <cmath>

namespace boresight::detail {
namespace {

int scaled_length(double length, int limit) {
  return static_cast<int>(std::clamp<double>(length, 1, limit));
}

View unpadded_view(const Fitting& fitting, const PixelRect& source, ImageSize frame) {
  const int least = std::min(fitting.size.width, fitting.size.height);
  const int most = std::max(fitting.size.width, fitting.size.height);
  const auto [shorter, longer] = std::minmax(frame.width, frame.height);
  const double scale = fitting.fit == Fit::kShortest
                           ? std::min(1.0 * least / shorter, 1.0 * most / longer)
                           : std::min({1.0, 1.0 * fitting.size.width / frame.width,
                                       1.0 * fitting.size.height / frame.height});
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

View fitted_view(const Fitting& fitting, const PixelRect& source, ImageSize frame) {
  if (fitting.fit == Fit::kShortest || fitting.fit == Fit::kOriginal)
    return unpadded_view(fitting, source, frame);
  const auto [width, height] = fitting.size;
  View view{.source = source,
            .input = fitting.size,
            .scale_x = static_cast<double>(width) / frame.width,
            .scale_y = static_cast<double>(height) / frame.height};
  if (fitting.fit != Fit::kStretch)
    view.scale_x = view.scale_y = std::min(view.scale_x, view.scale_y);
  // YOLOX cuts the fraction off; Ultralytics rounds it.
  const auto whole = [&](double v) {
    return fitting.fit == Fit::kLetterbox ? v : std::nearbyint(v);
  };
  view.placed.width = scaled_length(whole(source.width * view.scale_x), width);
  view.placed.height = scaled_length(whole(source.height * view.scale_y), height);
  if (fitting.fit == Fit::kTight) {
    const auto padded = [&](int length) {
      return (length + fitting.multiple - 1) / fitting.multiple * fitting.multiple;
    };
    view.input = {padded(view.placed.width), padded(view.placed.height)};
  }
  if (fitting.fit == Fit::kCentered || fitting.fit == Fit::kTight) {
    view.placed.left = (view.input.width - view.placed.width) / 2;
    view.placed.top = (view.input.height - view.placed.height) / 2;
    // Rounding has stretched the image a little, and the way back undoes that.
    view.scale_x = static_cast<double>(view.placed.width) / source.width;
    view.scale_y = static_cast<double>(view.placed.height) / source.height;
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

}  // namespace boresight::detail

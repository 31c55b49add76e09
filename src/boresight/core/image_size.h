// Sizes and rectangles in whole pixels.
#pragma once

#include <cstddef>

namespace boresight {

struct ImageSize {
  int width = 0;
  int height = 0;

  [[nodiscard]] size_t area() const { return static_cast<size_t>(width) * height; }
  bool operator==(const ImageSize&) const = default;
};

struct PixelRect {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

}  // namespace boresight

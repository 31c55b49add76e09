#include "boresight/image/draw.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "boresight/core/text.h"
#include "boresight/image/font.h"

namespace boresight::detail {
namespace {

void fill(Image& image, const PixelRect& rect, const Rgb& color) {
  const int right = std::min(rect.left + rect.width, image.size.width);
  const int bottom = std::min(rect.top + rect.height, image.size.height);
  for (int y = std::max(rect.top, 0); y < bottom; ++y) {
    for (int x = std::max(rect.left, 0); x < right; ++x) {
      std::memcpy(image.row(y) + 3 * x, color.data(), 3);
    }
  }
}

std::optional<PixelRect> visible_part(const std::array<double, 4>& xyxy, ImageSize size) {
  if (!std::ranges::all_of(xyxy, [](double v) { return std::isfinite(v); })) return std::nullopt;
  const auto [x1, x2] = std::minmax(xyxy[0], xyxy[2]);
  const auto [y1, y2] = std::minmax(xyxy[1], xyxy[3]);
  if (x2 < 0 || y2 < 0 || x1 > size.width || y1 > size.height) return std::nullopt;
  const auto pixel = [](double value, int least, int most) {
    return static_cast<int>(std::lround(std::clamp<double>(value, least, most)));
  };
  const int left = pixel(x1, 0, size.width - 1);
  const int top = pixel(y1, 0, size.height - 1);
  return PixelRect{left, top, pixel(x2, left + 1, size.width) - left,
                   pixel(y2, top + 1, size.height) - top};
}

std::string drawable(std::string_view label) {
  constexpr size_t kLongest = 64;
  std::string letters;
  while (!label.empty() && letters.size() < kLongest) {
    letters += label[0] >= ' ' && label[0] <= '~' ? label[0] : '?';
    label.remove_prefix(std::max<size_t>(utf8_length(label), 1));
  }
  return letters;
}

void draw_label(Image& image, const PixelRect& box, const DrawnBox& style, int dot) {
  const std::string letters = drawable(style.label);
  const int width = (static_cast<int>(letters.size()) * (kGlyphWidth + 1) + 1) * dot;
  const int height = (kGlyphHeight + 2) * dot;
  const int left = std::max(0, std::min(box.left, image.size.width - width));
  const int top = box.top >= height ? box.top - height : box.top;
  fill(image, {left, top, width, height}, style.color);

  const auto [r, g, b] = style.color;
  const Rgb ink = 3 * r + 6 * g + b > 1200 ? Rgb{0, 0, 0} : Rgb{255, 255, 255};
  for (int start = left + dot; const char letter : letters) {
    for (int y = 0; y < kGlyphHeight; ++y) {
      for (int x = 0; x < kGlyphWidth; ++x) {
        if (!glyph_has_ink(letter, x, y)) continue;
        fill(image, {start + x * dot, top + (y + 1) * dot, dot, dot}, ink);
      }
    }
    start += (kGlyphWidth + 1) * dot;
  }
}

}  // namespace

Rgb class_color(uint64_t number) {
  // Steps of the golden ratio around the colour wheel.
  const double sector = 6 * (static_cast<double>((number + 1) * 0x9E3779B97F4A7C15) * 0x1p-64);
  const auto channel = [](double distance) {
    return static_cast<uint8_t>(255 - 205 * std::clamp(distance, 0.0, 1.0));
  };
  return {channel(2 - std::abs(sector - 3)), channel(std::abs(sector - 2) - 1),
          channel(std::abs(sector - 4) - 1)};
}

void draw_boxes(Image& image, std::span<const DrawnBox> boxes) {
  if (image.pixels.empty()) return;
  const int side = std::max(image.size.width, image.size.height);
  for (const DrawnBox& box : boxes) {
    const auto rect = visible_part(box.xyxy, image.size);
    if (!rect) continue;
    const auto [left, top, width, height] = *rect;
    const int line = std::min({1 + side / 400, width, height});
    fill(image, {left, top, width, line}, box.color);
    fill(image, {left, top + height - line, width, line}, box.color);
    fill(image, {left, top, line, height}, box.color);
    fill(image, {left + width - line, top, line, height}, box.color);
  }
  for (const DrawnBox& box : boxes) {
    const auto rect = visible_part(box.xyxy, image.size);
    if (rect && !box.label.empty()) draw_label(image, *rect, box, 1 + side / 800);
  }
}

}  // namespace boresight::detail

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

void tint(Image& image, std::span<const uint32_t> mask, const Rgb& color) {
  const size_t height = image.size.height;
  for (size_t i = 0; i + 1 < mask.size(); i += 2) {
    size_t x = mask[i] / height;
    size_t y = mask[i] % height;
    for (size_t at = mask[i]; at < std::min<size_t>(mask[i + 1], image.size.area()); ++at) {
      uint8_t* const pixel = image.row(static_cast<int>(y)) + 3 * x;
      for (size_t c = 0; c < 3; ++c) pixel[c] = (pixel[c] + color[c]) / 2;
      if (++y < height) continue;
      y = 0;
      ++x;
    }
  }
}

// A square of the side `thickness` for each pixel along the line's longer axis.
void draw_line(Image& image, const std::array<double, 4>& line, int thickness, const Rgb& color) {
  if (!std::ranges::all_of(line, [](double v) { return std::isfinite(v); })) return;
  const std::array<double, 2> sides = {1.0 * image.size.width, 1.0 * image.size.height};
  const size_t along = std::abs(line[2] - line[0]) >= std::abs(line[3] - line[1]) ? 0 : 1;
  const size_t across = 1 - along;
  const double length = line[2 + along] - line[along];
  const double slope = length == 0 ? 0 : (line[2 + across] - line[across]) / length;
  const int side = length == 0 ? 2 * thickness + 1 : thickness;
  const auto [low, high] = std::minmax(line[along], line[2 + along]);
  if (high < 0 || low > sides[along]) return;
  const auto last = static_cast<int>(std::min(high, sides[along]));
  for (auto at = static_cast<int>(std::max(low, 0.0)); at <= last; ++at) {
    const double other = line[across] + (std::clamp(at + 0.5, low, high) - line[along]) * slope;
    if (other < 0 || other > sides[across]) continue;
    std::array<int, 2> corner{};
    corner[along] = at - side / 2;
    corner[across] = static_cast<int>(other) - side / 2;
    fill(image, {corner[0], corner[1], side, side}, color);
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

void add_pose_lines(std::span<const double> pose, DrawnBox& box) {
  constexpr double kLeastConfidence = 0.5;
  constexpr size_t kCocoPoints = 17;
  // Eyes and ears, arms, the trunk, and legs.
  constexpr std::array<std::array<size_t, 2>, 16> kCocoLimbs = {{{0, 1},
                                                                 {0, 2},
                                                                 {1, 3},
                                                                 {2, 4},
                                                                 {5, 7},
                                                                 {7, 9},
                                                                 {6, 8},
                                                                 {8, 10},
                                                                 {5, 6},
                                                                 {5, 11},
                                                                 {6, 12},
                                                                 {11, 12},
                                                                 {11, 13},
                                                                 {13, 15},
                                                                 {12, 14},
                                                                 {14, 16}}};
  const auto join = [&](size_t a, size_t b) {
    if (std::min(pose[3 * a + 2], pose[3 * b + 2]) >= kLeastConfidence)
      box.lines.push_back({pose[3 * a], pose[3 * a + 1], pose[3 * b], pose[3 * b + 1]});
  };
  for (size_t k = 0; k < pose.size() / 3; ++k) join(k, k);
  if (pose.size() != 3 * kCocoPoints) return;
  for (const auto& [a, b] : kCocoLimbs) join(a, b);
}

void add_outline(std::span<const double> ring, DrawnBox& box) {
  size_t top = 0;
  for (size_t i = 0, last = ring.size() - 2; i < ring.size(); last = i, i += 2) {
    box.lines.push_back({ring[last], ring[last + 1], ring[i], ring[i + 1]});
    if (ring[i + 1] < ring[top + 1]) top = i;
  }
  box.framed = false;
  box.xyxy[0] = ring[top];  // The label sits on the highest corner.
}

void draw_boxes(Image& image, std::span<const DrawnBox> boxes) {
  if (image.pixels.empty()) return;
  const int side = std::max(image.size.width, image.size.height);
  for (const DrawnBox& box : boxes) tint(image, box.mask, box.color);
  for (const DrawnBox& box : boxes) {
    for (const auto& line : box.lines) draw_line(image, line, 1 + side / 400, box.color);
    const auto rect = visible_part(box.xyxy, image.size);
    if (!rect || !box.framed) continue;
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

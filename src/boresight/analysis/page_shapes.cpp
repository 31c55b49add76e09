#include "boresight/analysis/page_shapes.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/geometry/outline.h"

namespace boresight::detail {
namespace {

// An SVG path of a mask's borders, without the corners that are within 1% of its size of the last.
std::string outline_path(EdgeView mask, uint32_t height) {
  std::string path;
  for (const Ring& ring : mask_outlines(mask, height)) {
    const auto [left, top, right, bottom] = ring_extent(ring);
    const double least =
        std::min((right - left + bottom - top) / 100, std::min(right - left, bottom - top));
    path += str("M{} {}l", ring[0], ring[1]);
    for (size_t last = 0, i = 2; i < ring.size(); i += 2) {
      const double across = ring[i] - ring[last];
      const double down = ring[i + 1] - ring[last + 1];
      const size_t next = (i + 2) % ring.size();
      const double ahead = std::abs(ring[next] - ring[i]) + std::abs(ring[next + 1] - ring[i + 1]);
      // The start of a long straight edge stays, or the edge would tilt.
      if (std::max({std::abs(across), std::abs(down), ahead / 2}) < least) continue;
      path +=
          str("{}{}{}{}", across < 0 || last == 0 ? "" : " ", across, down < 0 ? "" : " ", down);
      last = i;
    }
    path += 'z';
  }
  return path;
}

// Empty if there is only a box.
std::string shape_json(const PageRows& page, uint32_t row, ImageSize size, ShapeColumn compared) {
  const Table& table = page.table_of(row);
  const uint32_t source = page.rows[row].source;
  const double across = page.in_pixels ? 1 : size.width;
  const double down = page.in_pixels ? 1 : size.height;
  const auto write_point = [&](JsonWriter& json, const double* point) {
    json.value(std::round(10 * across * point[0]) / 10)
        .value(std::round(10 * down * point[1]) / 10);
  };
  JsonWriter json;
  json.begin_object();
  if (const std::span<const double> quad = table.quad_at(source); !quad.empty()) {
    json.key("outline").begin_array();
    for (size_t i = 0; i + 1 < quad.size(); i += 2) write_point(json, &quad[i]);
    json.end_array();
  } else if (compared == ShapeColumn::kKeypoints && !table.pose(source).empty()) {
    const std::span<const double> pose = table.pose(source);
    json.key("points").begin_array();
    for (size_t i = 0; i + 2 < pose.size(); i += 3) {
      if (&table == page.truth && pose[i + 2] <= 0) {
        json.raw("null");
      } else {
        write_point(json.begin_array(), &pose[i]);
        json.end_array();
      }
    }
    json.end_array();
  } else if (compared == ShapeColumn::kMask && table.has_mask(source)) {
    const ImageInfo canvas{.width = static_cast<uint32_t>(size.width),
                           .height = static_cast<uint32_t>(size.height)};
    const Sketch sketch = sketch_of(table, source, canvas);
    json.key("mask").value(outline_path(*sketch.mask, canvas.height));
  } else {
    return {};
  }
  return json.end_object().take();
}

}  // namespace

size_t write_shapes(JsonWriter& json, const PageRows& page, const PagePictures& pictures,
                    ShapeColumn compared, size_t most_bytes) {
  std::vector<bool> is_done(page.rows.size(), page.draw_maps != nullptr);
  size_t bytes = 0;
  size_t left_out = 0;
  const auto write = [&](uint32_t row) {
    const ImageSize size = pictures.of_images[page.rows[row].image].size;
    if (is_done[row] || size.area() == 0) return;
    is_done[row] = true;
    if (bytes > most_bytes) {
      ++left_out;
    } else if (const std::string shape = shape_json(page, row, size, compared); !shape.empty()) {
      check_interrupt();
      json.begin_array().value(row).raw(shape).end_array();
      bytes += shape.size() + 12;
    }
  };
  const auto write_with_object = [&](uint32_t row) {
    write(row);
    if (page.rows[row].object != kNone) write(page.first_object + page.rows[row].object);
  };
  json.begin_array();
  for (const PageCrop& crop : pictures.crops) write_with_object(crop.row);
  for (uint32_t row = 0; row < page.first_object && page.rows[row].score >= page.threshold; ++row) {
    if (page.rows[row].kind != kHitRow) write_with_object(row);
  }
  for (uint32_t row = page.first_object; row < page.rows.size(); ++row) write(row);
  for (uint32_t row = 0; row < page.first_object; ++row) write(row);
  json.end_array();
  return left_out;
}

}  // namespace boresight::detail

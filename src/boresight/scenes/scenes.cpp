#include "boresight/scenes/scenes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "boresight/core/interrupt.h"
#include "boresight/core/random.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

enum SceneStream : uint64_t { kShapeStream, kPixelStream, kDetectorStream };

double hundredths(double value) { return std::round(value * 100) / 100; }

Shape random_shape(Random& random, const SceneOptions& options) {
  const double side = std::min(options.width, options.height);
  const double size =
      side * options.smallest * std::pow(options.largest / options.smallest, random.uniform());
  const double w = std::max(std::round(size * random.uniform(0.8, 1)), 2.0);
  const double h = std::max(std::round(size * random.uniform(0.8, 1)), 2.0);
  Shape shape{static_cast<int>(random.between(1, kShapeNames.size())),
              {std::floor(random.uniform(0, options.width - w)),
               std::floor(random.uniform(0, options.height - h)), w, h}};
  for (uint8_t& channel : shape.colour) channel = random.between(60, 255);
  shape.colour[random.below(3)] = random.between(200, 255);
  return shape;
}

Table scene_table(const char* source) {
  Table table{.source = source};
  for (size_t i = 0; i < kShapeNames.size(); ++i) table.list_category(i + 1).name = kShapeNames[i];
  return table;
}

uint32_t add_scene(Table& table, size_t index, const SceneOptions& options) {
  check_interrupt();
  table.list_image(index + 1) = {true, options.width, options.height, str("{:06}.png", index + 1)};
  return index;
}

void add_shape(Table& table, uint32_t image, const Shape& shape) {
  table.add_row(image, shape.category_id - 1, {shape.box.x, shape.box.y, shape.box.w, shape.box.h});
  table.mask.push_back(MaskCodec::store_polygons(shape.outline(), table.arena));
}

}  // namespace

std::vector<double> Shape::outline() const {
  std::vector<double> packed = {0};
  const auto add = [&](double across, double down) {
    packed.insert(packed.end(),
                  {hundredths(box.x + across * box.w), hundredths(box.y + down * box.h)});
  };
  if (category_id == 1) {
    constexpr int kPoints = 32;
    for (int i = 0; i < kPoints; ++i) {
      const double angle = 2 * std::numbers::pi * i / kPoints;
      add((1 + std::cos(angle)) / 2, (1 + std::sin(angle)) / 2);
    }
  } else {
    add(1, 1);
    add(0, 1);
    add(category_id == 2 ? 0 : 0.5, 0);
    if (category_id == 2) add(1, 0);
  }
  packed[0] = static_cast<double>(packed.size() - 1);
  return packed;
}

std::vector<Shape> scene_shapes(uint64_t index, const SceneOptions& options) {
  if (std::min(options.width, options.height) < 8 ||
      std::max(options.width, options.height) > 16384 || options.max_objects == 0 ||
      options.max_objects > 10000 ||
      !(options.smallest > 0 && options.smallest <= options.largest && options.largest <= 1)) {
    fail(
        "a scene needs sides from 8 to 16384, from 1 to 10000 objects, and 0 < smallest <= largest "
        "<= 1");
  }
  Random random{options.seed, index, kShapeStream};
  std::vector<Shape> shapes;
  for (int64_t tries = random.between(1, options.max_objects); tries > 0; --tries) {
    const Shape shape = random_shape(random, options);
    const auto covers = [&](const Shape& other) {
      return std::max(box_iou(shape.box, other.box, true), box_iou(other.box, shape.box, true)) >
             0.15;
    };
    if (std::none_of(shapes.begin(), shapes.end(), covers)) shapes.push_back(shape);
  }
  return shapes;
}

std::vector<uint8_t> scene_pixels(uint64_t index, const SceneOptions& options) {
  const std::vector<Shape> shapes = scene_shapes(index, options);
  Random random{options.seed, index, kPixelStream};
  const std::array ground = {random.between(15, 60), random.between(15, 60),
                             random.between(15, 60)};
  std::vector<uint8_t> pixels(size_t{3} * options.width * options.height);
  for (size_t at = 0; at < pixels.size(); at += 3) {
    const int64_t grain = random.between(0, 12);
    for (size_t channel = 0; channel < 3; ++channel) pixels[at + channel] = ground[channel] + grain;
  }
  Rasterizer rasterizer;
  for (const Shape& shape : shapes) {
    const EdgeView edges = rasterizer.rasterize(shape.outline(), options.height, options.width);
    for (size_t i = 0; i < edges.size(); i += 2) {
      for (size_t at = edges[i]; at < edges[i + 1]; ++at) {
        std::copy_n(shape.colour.begin(), 3,
                    &pixels[3 * (at % options.height * options.width + at / options.height)]);
      }
    }
  }
  return pixels;
}

Table scene_truth(size_t count, const SceneOptions& options) {
  Table table = scene_table("generated ground truth");
  Rasterizer rasterizer;
  for (size_t index = 0; index < count; ++index) {
    const uint32_t image = add_scene(table, index, options);
    for (const Shape& shape : scene_shapes(index, options)) {
      add_shape(table, image, shape);
      table.area.push_back(
          mask_area(rasterizer.rasterize(shape.outline(), options.height, options.width)));
    }
  }
  return table;
}

Table scene_detections(size_t count, const SceneOptions& options, double noise) {
  Table table = scene_table("generated detections");
  for (size_t index = 0; index < count; ++index) {
    const uint32_t image = add_scene(table, index, options);
    Random random{options.seed, index, kDetectorStream};
    const auto report = [&](Shape shape, double shift, double confidence) {
      const auto off = [&](double size) {
        return noise * (shift * size + 1) * random.uniform(-1, 1);
      };
      Box& b = shape.box;
      b = {hundredths(b.x + off(b.w)), hundredths(b.y + off(b.h)),
           hundredths(std::max(b.w + off(b.w), 1.0)), hundredths(std::max(b.h + off(b.h), 1.0))};
      add_shape(table, image, shape);
      table.score.push_back(std::round(1e4 * confidence * random.uniform(0.4, 1)) / 1e4);
    };
    for (Shape shape : scene_shapes(index, options)) {
      if (random.chance(0.06)) continue;
      const bool confused = random.chance(shape.category_id == 3 ? 0.03 : 0.1);
      if (confused) shape.category_id = shape.category_id == 1 ? 2 : 1;
      const bool loose = random.chance(0.1);
      report(shape, loose ? 0.4 : 0.06, confused || loose ? 0.7 : 1);
      if (random.chance(0.12)) report(shape, 0.12, 0.6);
    }
    while (random.chance(0.35)) report(random_shape(random, options), 0, 0.55);
  }
  return table;
}

}  // namespace boresight::detail

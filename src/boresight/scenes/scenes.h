// Seeded scenes of coloured shapes, and an imperfect detector of them. For demos, examples and
// tests.
#pragma once

#include <array>
#include <string_view>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// Their category ids are 1, 2 and 3.
inline constexpr std::array<std::string_view, 3> kShapeNames = {"disc", "square", "triangle"};

struct SceneOptions {
  uint64_t seed = 0;
  uint32_t width = 320;
  uint32_t height = 240;
  uint32_t max_objects = 6;
  double smallest = 0.08;  ///< An object's size, as a share of the image's shorter side.
  double largest = 0.55;
};

struct Shape {
  int category_id;
  Box box;
  std::array<uint8_t, 3> colour;

  /// One ring, packed as for for_each_ring.
  [[nodiscard]] std::vector<double> outline() const;
};

/// At least one shape, inside the image. They may touch, but hardly overlap.
[[nodiscard]] std::vector<Shape> scene_shapes(uint64_t index, const SceneOptions& options);
/// Rows of RGB.
[[nodiscard]] std::vector<uint8_t> scene_pixels(uint64_t index, const SceneOptions& options);

/// Scenes 0 to `count` - 1, as the images 1 to `count`, with boxes and masks.
[[nodiscard]] Table scene_truth(size_t count, const SceneOptions& options);
/// Shifted, mislabelled, doubled, missed and imagined shapes. `noise` scales the shifts.
[[nodiscard]] Table scene_detections(size_t count, const SceneOptions& options, double noise = 1);

}  // namespace boresight::detail

#include "boresight/scenes/scenes.h"

#include <nanobind/stl/tuple.h>

#include "bindings/support.h"

namespace boresight::python {

void bind_scenes(nb::module_& module) {
  module.def("shape_names",
             [] { return std::vector(detail::kShapeNames.begin(), detail::kShapeNames.end()); });
  module.def("scene", [](uint64_t index, uint64_t seed, uint32_t width, uint32_t height,
                         uint32_t max_objects, double smallest, double largest) {
    const detail::SceneOptions options{seed, width, height, max_objects, smallest, largest};
    std::vector<float> boxes;
    std::vector<int64_t> categories;
    for (const detail::Shape& shape : scene_shapes(index, options)) {
      const detail::Corners c = corners_of(shape.box);
      for (const double value : {c.x1, c.y1, c.x2, c.y2})
        boxes.push_back(static_cast<float>(value));
      categories.push_back(shape.category_id);
    }
    return std::tuple(to_numpy(scene_pixels(index, options), {height, width, 3}),
                      to_numpy(boxes, {categories.size(), 4}),
                      to_numpy(categories, {categories.size()}));
  });
}

}  // namespace boresight::python

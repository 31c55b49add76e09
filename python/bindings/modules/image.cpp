#include "boresight/image/image.h"

#include <nanobind/stl/pair.h>

#include "bindings/pixels.h"
#include "boresight/image/codec.h"
#include "boresight/image/resize.h"

namespace boresight::python {
namespace {

auto rgb_array_of(Image image) {
  const auto [width, height] = image.size;
  return to_numpy(std::move(image.pixels),
                  {static_cast<size_t>(height), static_cast<size_t>(width), 3});
}

nb::bytes python_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

}  // namespace

void bind_image(nb::module_& module) {
  module.def(
      "read_image",
      [](const std::filesystem::path& path) {
        return rgb_array_of(without_gil([&] { return read_image(path); }));
      },
      "path"_a,
      "An image file as uint8 RGB, [height, width, 3], with its EXIF orientation applied.");
  module.def(
      "read_image_size",
      [](const std::filesystem::path& path) {
        const ImageSize size = read_image_size(path);
        return std::pair(size.width, size.height);
      },
      "path"_a, ReleaseGil(), "The (width, height) of `read_image(path)`, from the header alone.");
  module.def(
      "resize_image",
      [](const RgbArray& image, int width, int height, bool bicubic) {
        const auto filter = bicubic ? detail::Filter::kBicubic : detail::Filter::kBilinear;
        return rgb_array_of(without_gil(
            [&] { return detail::resize(view_of_rgb(image), {width, height}, filter); }));
      },
      "image"_a, "width"_a, "height"_a, "bicubic"_a = false);
  module.def(
      "encode_png",
      [](const RgbArray& image) {
        return python_bytes(without_gil([&] { return detail::encode_png(view_of_rgb(image)); }));
      },
      "image"_a);
  module.def(
      "encode_jpeg",
      [](const RgbArray& image, int quality) {
        return python_bytes(
            without_gil([&] { return detail::encode_jpeg(view_of_rgb(image), quality); }));
      },
      "image"_a, "quality"_a = 90);
}

}  // namespace boresight::python

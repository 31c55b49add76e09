// 8-bit RGB images, and reading them from JPEG, PNG, WebP, BMP and TIFF files.
//
// An image is always as a viewer shows it: its EXIF orientation is applied, to its size as well.
// Grey, palette, CMYK and YCCK become RGB, alpha is dropped, and 16-bit values keep their high
// byte. Colour profiles and gamma are ignored. Everything here is thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "boresight/core/image_size.h"

namespace boresight {

/// Someone else's pixels, three bytes each.
struct ImageView {
  const uint8_t* pixels = nullptr;
  ImageSize size;
  size_t stride = 0;  ///< Bytes from one row to the next.

  [[nodiscard]] const uint8_t* row(int y) const { return pixels + y * stride; }
  /// Copies nothing. Throws InvalidInput unless `rect` lies inside the image.
  [[nodiscard]] ImageView crop(const PixelRect& rect) const;
};

struct Image {
  ImageSize size;
  std::vector<uint8_t> pixels;  ///< [height, width, 3]

  Image() = default;
  /// Filled with one shade of grey.
  explicit Image(ImageSize extent, uint8_t fill = 0);
  explicit Image(const ImageView& view);

  [[nodiscard]] size_t stride() const { return size_t{3} * size.width; }
  [[nodiscard]] uint8_t* row(int y) { return pixels.data() + y * stride(); }
  [[nodiscard]] ImageView view() const { return {pixels.data(), size, stride()}; }
  operator ImageView() const { return view(); }
};

/// The format is told from the content. Throws FileError, or InvalidInput for a file that is
/// truncated, damaged or of another format. Both name the file.
[[nodiscard]] Image read_image(const std::filesystem::path& path);

/// Likewise from memory. `name` is for errors.
[[nodiscard]] Image decode_image(std::string_view bytes, std::string_view name = "the image");

/// The size that read_image would give, from the file's header alone.
[[nodiscard]] ImageSize read_image_size(const std::filesystem::path& path);

}  // namespace boresight

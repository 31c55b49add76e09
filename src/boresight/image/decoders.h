// What image.cpp and the file of each format share.
#pragma once

#include "boresight/image/image.h"

namespace boresight::detail {

struct ImageHeader {
  ImageSize size;       ///< As stored, before the orientation is applied.
  int orientation = 1;  ///< EXIF's, from 1 to 8.
};

/// Each reads the header and, unless `image` is null, the pixels as they are stored.
ImageHeader decode_jpeg(std::string_view bytes, std::string_view name, Image* image);
ImageHeader decode_png(std::string_view bytes, std::string_view name, Image* image);

/// Sizes `image` for decoding. Throws if a file of `file_size` bytes cannot be that large.
void prepare_image(Image& image, ImageSize size, size_t file_size, std::string_view name);

[[noreturn]] void fail_decoding(std::string_view name, std::string_view reason);

/// From EXIF's TIFF structure. As in viewers, one that is absent or malformed counts as 1.
[[nodiscard]] int exif_orientation(std::string_view tiff);

}  // namespace boresight::detail

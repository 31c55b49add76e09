// What image.cpp and the file of each format share.
#pragma once

#include "boresight/image/image.h"

namespace boresight::detail {

class File;

struct ImageHeader {
  ImageSize size;       ///< As stored, before the orientation is applied.
  int orientation = 1;  ///< EXIF's, from 1 to 8.
  int reduction = 1;    ///< Each decoded pixel stands for this many across and down.

  [[nodiscard]] ImageSize shown_size() const {
    return orientation < 5 ? size : ImageSize{size.height, size.width};
  }
};

/// Each reads the header and, unless `image` is null, the pixels as they are stored.
/// With `least_side`, a JPEG is reduced by up to 8 while both sides keep that many pixels.
ImageHeader decode_jpeg(std::string_view bytes, std::string_view name, Image* image,
                        int least_side = 0);
ImageHeader decode_png(std::string_view bytes, std::string_view name, Image* image);
ImageHeader decode_webp(std::string_view bytes, std::string_view name, Image* image);
ImageHeader decode_bmp(std::string_view bytes, std::string_view name, Image* image);
ImageHeader decode_tiff(std::string_view bytes, std::string_view name, Image* image);
/// Whichever of those fits the content.
ImageHeader decode_stored(std::string_view bytes, std::string_view name, Image* image,
                          int least_side = 0);

/// A TIFF's header may lie anywhere in the file.
[[nodiscard]] ImageHeader read_tiff_header(const File& file, std::string_view name);

[[nodiscard]] Image oriented(const Image& stored, int orientation);

/// WebP and TIFF pack a blank image into almost nothing. Added to the file's size, this admits
/// 2^26 pixels.
inline constexpr size_t kAllowanceForBlankImages = 8192;

/// Throws if a file of `file_size` bytes cannot be that large, or the size is beyond our limit.
void require_plausible_size(ImageSize size, size_t file_size, std::string_view name);
/// Checks likewise, and sizes `image` for decoding.
void prepare_image(Image& image, ImageSize size, size_t file_size, std::string_view name);

[[noreturn]] void fail_decoding(std::string_view name, std::string_view reason);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// From EXIF's TIFF structure. As in viewers, one that is absent or malformed counts as 1.
[[nodiscard]] int exif_orientation(std::string_view tiff);

}  // namespace boresight::detail

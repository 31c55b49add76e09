#include "boresight/image/image.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/decoders.h"
#include "boresight/image/picture_file.h"

namespace boresight {
namespace detail {

ImageHeader decode_stored(std::string_view bytes, std::string_view name, Image* image,
                          int least_side) {
  const std::string_view format = picture_format(bytes);
  if (format == "JPEG") return decode_jpeg(bytes, name, image, least_side);
  if (format == "PNG") return decode_png(bytes, name, image);
  if (format == "WebP") return decode_webp(bytes, name, image);
  if (format == "BMP") return decode_bmp(bytes, name, image);
  if (format == "TIFF") return decode_tiff(bytes, name, image);
  if (bytes.empty()) fail_decoding(name, "the file is empty");
  constexpr std::string_view kFormats = "JPEG, PNG, WebP, BMP or TIFF";
  if (!format.empty())
    fail("{}: {} images cannot be read. Convert it to {}.", printable(name), format, kFormats);
  if (starts_as_video(bytes))
    fail("{}: this is a video, not an image. Give it to predict, or open it as a Video.",
         printable(name));
  fail("{}: not a {} image (it starts with {}). Convert it to one of those.", printable(name),
       kFormats, quote(bytes.substr(0, 12)));
}

Image oriented(const Image& stored, int orientation) {
  const int code = orientation;
  const bool from_right = code == 2 || code == 3 || code == 7 || code == 8;
  const bool from_bottom = code == 3 || code == 4 || code == 6 || code == 7;
  const auto stride = static_cast<ptrdiff_t>(stored.stride());
  const ptrdiff_t corner =
      (from_right ? stride - 3 : 0) + (from_bottom ? stride * (stored.size.height - 1) : 0);
  ptrdiff_t across = from_right ? -3 : 3;
  ptrdiff_t down = from_bottom ? -stride : stride;
  if (code >= 5) std::swap(across, down);

  Image shown(ImageHeader{stored.size, code}.shown_size());
  for (int y = 0; y < shown.size.height; ++y) {
    for (int x = 0; x < shown.size.width; ++x) {
      std::memcpy(shown.row(y) + 3 * x, &stored.pixels[corner + y * down + x * across], 3);
    }
  }
  return shown;
}

void fail_decoding(std::string_view name, std::string_view reason) {
  fail("{}: cannot decode the image: {}. Replace the file with a sound copy.", printable(name),
       printable(reason));
}

void require_plausible_size(ImageSize size, size_t file_size, std::string_view name) {
  // A damaged header must not make us fill gigabytes. At best, deflate packs 1032 bytes into one,
  // and a byte holds 8 pixels.
  if (size.area() > (size_t{1} << 22) + file_size * 1032 * 8) {
    fail_decoding(name,
                  str("{} bytes cannot hold {} x {} pixels", file_size, size.width, size.height));
  }
  if (size.area() > size_t{1} << 30) {
    fail("{}: {} x {} pixels is more than the limit of 2^30. Cut the image into parts.",
         printable(name), size.width, size.height);
  }
}

void prepare_image(Image& image, ImageSize size, size_t file_size, std::string_view name) {
  require_plausible_size(size, file_size, name);
  image.pixels.resize(3 * size.area());
  image.size = size;
}

int exif_orientation(std::string_view tiff) {
  const bool big_endian = tiff.starts_with("MM");
  const auto number = [&](size_t at, size_t length) {
    size_t value = 0;
    for (size_t i = 0; i < length && at + length <= tiff.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[at + (big_endian ? i : length - 1 - i)]);
    }
    return value;
  };
  if (number(2, 2) != 42) return 1;
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kLongType = 4;
  const size_t directory = number(4, 4);
  for (size_t i = 0, count = number(directory, 2); i < count; ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != kOrientationTag) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

void decode_into(std::string_view bytes, std::string_view name, Image& image) {
  const ImageHeader header = decode_stored(bytes, name, &image);
  if (header.orientation != 1) image = oriented(image, header.orientation);
}

void require_annotated_size(const std::filesystem::path& path, ImageSize found,
                            ImageSize annotated) {
  if (found == annotated) return;
  const bool turned = found == ImageSize{annotated.height, annotated.width};
  fail("{}: the image is {} x {} pixels, but its annotations say {} x {}. {}",
       printable(path.native()), found.width, found.height, annotated.width, annotated.height,
       turned ? "They may have been made without its EXIF orientation, which is always applied. "
                "If so, remove that tag from the file."
              : "Check that it is the image that was annotated, and was not resized since.");
}

}  // namespace detail

ImageView ImageView::crop(const PixelRect& rect) const {
  if (std::min({rect.left, rect.top, rect.width, rect.height}) < 0 ||
      rect.width > size.width - rect.left || rect.height > size.height - rect.top) {
    detail::fail("a crop of {} x {} at ({}, {}) does not lie inside an image of {} x {}",
                 rect.width, rect.height, rect.left, rect.top, size.width, size.height);
  }
  return {row(rect.top) + size_t{3} * rect.left, {rect.width, rect.height}, stride};
}

Image::Image(ImageSize extent, uint8_t fill) : size(extent) {
  if (size.width < 0 || size.height < 0) {
    detail::fail("an image cannot be {} x {} pixels", size.width, size.height);
  }
  pixels.assign(3 * size.area(), fill);
}

Image::Image(const ImageView& view) : Image(view.size) {
  for (int y = 0; y < size.height; ++y) std::copy_n(view.row(y), stride(), row(y));
}

Image decode_image(std::string_view bytes, std::string_view name) {
  Image image;
  detail::decode_into(bytes, name, image);
  return image;
}

Image read_image(const std::filesystem::path& path) {
  return decode_image(detail::read_file(path), path.native());
}

ImageSize read_image_size(const std::filesystem::path& path) {
  detail::File file(path, O_RDONLY);
  std::string start;
  const auto parse = [&] {
    return detail::decode_stored(start, path.native(), nullptr).shown_size();
  };
  for (size_t length = 4096; length < file.size(); length *= 32) {
    start.resize(length);
    file.read_at(0, start);
    if (detail::picture_format(start) == "TIFF")
      return detail::read_tiff_header(file, path.native()).shown_size();
    try {
      return parse();
    } catch (const InvalidInput&) {
      continue;  // Thumbnails and colour profiles can make a header long.
    }
  }
  start = file.read_rest();
  return parse();
}

}  // namespace boresight

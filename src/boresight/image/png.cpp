// PNG, through libpng.
#include <png.h>

#include <cstdio>
#include <cstring>
#include <new>

#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

// libpng's state for one file. Its errors become a return from attempt().
class PngCodec {
 public:
  explicit PngCodec(bool writing) : writing_(writing) {
    const auto on_error = [](png_structp codec, png_const_charp text) {
      auto& reason = static_cast<PngCodec*>(png_get_error_ptr(codec))->reason;
      std::snprintf(reason, sizeof reason, "%s", text);
      png_longjmp(codec, 1);
    };
    png = (writing ? png_create_write_struct : png_create_read_struct)(
        PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    if (png == nullptr) throw std::bad_alloc();
    info = png_create_info_struct(png);
  }
  ~PngCodec() {
    writing_ ? png_destroy_write_struct(&png, &info)
             : png_destroy_read_struct(&png, &info, nullptr);
  }
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;

  // `calls` is left by longjmp, so none of its locals may have a destructor.
  bool attempt(const auto& calls) {
    if (info == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    calls();
    return true;
  }

  png_structp png = nullptr;
  png_infop info = nullptr;
  char reason[200] = "";

 private:
  bool writing_;
};

void read_png_bytes(png_structp png, png_bytep out, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file is truncated");
  std::memcpy(out, rest.data(), count);
  rest.remove_prefix(count);
}

void write_png_bytes(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
}

}  // namespace

ImageHeader decode_png(std::string_view bytes, std::string_view name, Image* image) {
  PngCodec codec(false);
  png_structp png = codec.png;
  std::string_view rest = bytes;
  const auto attempt = [&](const auto& calls) {
    if (!codec.attempt(calls)) fail_decoding(name, codec.reason);
  };
  attempt([&] {
    png_set_read_fn(png, &rest, read_png_bytes);
    png_read_info(png, codec.info);
  });
  ImageHeader header = {{static_cast<int>(png_get_image_width(png, codec.info)),
                         static_cast<int>(png_get_image_height(png, codec.info))}};
  png_uint_32 exif_size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, codec.info, &exif_size, &exif) != 0) {
    header.orientation = exif_orientation({reinterpret_cast<const char*>(exif), exif_size});
  }
  if (image == nullptr) return header;

  prepare_image(*image, header.size, bytes.size(), name);
  attempt([&] {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, codec.info);
    if (png_get_rowbytes(png, codec.info) != image->stride()) png_error(png, "unknown pixel type");
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < header.size.height; ++y) png_read_row(png, image->row(y), nullptr);
    }
  });
  return header;
}

std::string encode_png(const ImageView& image) {
  PngCodec codec(true);
  png_structp png = codec.png;
  std::string bytes;
  const bool done = codec.attempt([&] {
    png_set_write_fn(png, &bytes, write_png_bytes, [](png_structp) {});
    png_set_IHDR(png, codec.info, image.size.width, image.size.height, 8, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, 3);  // Training may be waiting, and higher levels gain little.
    png_write_info(png, codec.info);
    for (int y = 0; y < image.size.height; ++y) png_write_row(png, image.row(y));
    png_write_end(png, nullptr);
  });
  if (!done) {
    fail("cannot encode {} x {} pixels as PNG: {}", image.size.width, image.size.height,
         codec.reason);
  }
  return bytes;
}

}  // namespace boresight::detail

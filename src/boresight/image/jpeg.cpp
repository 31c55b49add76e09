// JPEG, through libjpeg-turbo.
#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

// clang-format off: jerror.h needs the other first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "boresight/core/text.h"
#include "boresight/image/codec.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

// Turns libjpeg's errors, and the warnings after which it would invent pixels, into a return.
class JpegErrors : public jpeg_error_mgr {
 public:
  JpegErrors() {
    jpeg_std_error(this);
    error_exit = [](j_common_ptr codec) {
      auto& self = static_cast<JpegErrors&>(*codec->err);
      self.format_message(codec, self.reason_);
      std::longjmp(self.landing_, 1);
    };
    emit_message = [](j_common_ptr codec, int level) {
      if (level < 0 && !is_harmless(codec->err->msg_code)) codec->err->error_exit(codec);
    };
  }

  // `calls` is left by longjmp, so none of its locals may have a destructor.
  bool attempt(const auto& calls) {
    if (setjmp(landing_) != 0) return false;
    calls();
    return true;
  }

  [[nodiscard]] const char* reason() const {
    return msg_code == JWRN_JPEG_EOF ? "the file is truncated" : reason_;
  }

 private:
  static bool is_harmless(int code) {
    return code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
           code == JWRN_NOT_SEQUENTIAL;
  }

  std::jmp_buf landing_;
  char reason_[JMSG_LENGTH_MAX] = "";
};

struct JpegReader : jpeg_decompress_struct {
  JpegReader() : jpeg_decompress_struct{} { err = &errors; }
  ~JpegReader() { jpeg_destroy_decompress(this); }
  JpegErrors errors;
};

struct JpegWriter : jpeg_compress_struct {
  JpegWriter() : jpeg_compress_struct{} { err = &errors; }
  ~JpegWriter() { jpeg_destroy_compress(this); }
  JpegErrors errors;
};

int orientation_of(const JpegReader& reader) {
  for (auto* marker = reader.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) return exif_orientation(data.substr(kExifPrefix.size()));
  }
  return 1;
}

void read_rgb_rows(JpegReader& reader, Image& image) {
  while (reader.output_scanline < reader.output_height) {
    JSAMPROW rows[16];
    const auto count = std::min<JDIMENSION>(16, reader.output_height - reader.output_scanline);
    for (JDIMENSION i = 0; i < count; ++i) rows[i] = image.row(reader.output_scanline + i);
    jpeg_read_scanlines(&reader, rows, count);
  }
}

// The inks are taken to be inverted, as Adobe writes them and Pillow and OpenCV read them.
void read_cmyk_rows(JpegReader& reader, Image& image, JSAMPROW inks) {
  for (int y = 0; y < image.size.height; ++y) {
    jpeg_read_scanlines(&reader, &inks, 1);
    for (int x = 0; x < image.size.width; ++x) {
      for (int c = 0; c < 3; ++c) {
        image.row(y)[3 * x + c] = (inks[4 * x + c] * inks[4 * x + 3] + 127) / 255;
      }
    }
  }
}

}  // namespace

ImageHeader decode_jpeg(std::string_view bytes, std::string_view name, Image* image,
                        int least_side) {
  JpegReader reader;
  const auto attempt = [&](const auto& calls) {
    if (!reader.errors.attempt(calls)) fail_decoding(name, reader.errors.reason());
  };
  attempt([&] {
    jpeg_create_decompress(&reader);
    jpeg_mem_src(&reader, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_save_markers(&reader, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&reader, TRUE);
  });
  ImageHeader header = {
      {static_cast<int>(reader.image_width), static_cast<int>(reader.image_height)},
      orientation_of(reader)};
  if (image == nullptr) return header;

  require_plausible_size(header.size, bytes.size(), name);
  const int shorter = std::min(header.size.width, header.size.height);
  while (least_side > 0 && header.reduction < 8 && shorter >= 2 * header.reduction * least_side)
    header.reduction *= 2;
  const bool has_inks = reader.out_color_space == JCS_CMYK;
  if (!has_inks) reader.out_color_space = JCS_RGB;
  reader.scale_denom = header.reduction;
  attempt([&] { jpeg_calc_output_dimensions(&reader); });
  if (reader.output_width == reader.image_width) header.reduction = 1;  // As lossless JPEG is.
  prepare_image(*image,
                {static_cast<int>(reader.output_width), static_cast<int>(reader.output_height)},
                bytes.size(), name);
  std::vector<uint8_t> inks(has_inks ? size_t{4} * reader.image_width : 0);
  attempt([&] {
    jpeg_start_decompress(&reader);
    has_inks ? read_cmyk_rows(reader, *image, inks.data()) : read_rgb_rows(reader, *image);
  });
  return header;
}

std::string encode_jpeg(const ImageView& image, int quality) {
  if (quality < 1 || quality > 100) fail("JPEG quality is {}; give one from 1 to 100", quality);
  struct Output : jpeg_destination_mgr {
    std::string bytes = std::string(1 << 14, '\0');
    void continue_at(size_t filled) {
      next_output_byte = reinterpret_cast<JOCTET*>(bytes.data()) + filled;
      free_in_buffer = bytes.size() - filled;
    }
  } output;
  output.continue_at(0);
  output.init_destination = output.term_destination = [](j_compress_ptr) {};
  output.empty_output_buffer = [](j_compress_ptr codec) -> boolean {
    auto& self = static_cast<Output&>(*codec->dest);
    self.bytes.resize(2 * self.bytes.size());
    self.continue_at(self.bytes.size() / 2);
    return TRUE;
  };

  JpegWriter writer;
  const bool done = writer.errors.attempt([&] {
    jpeg_create_compress(&writer);
    writer.dest = &output;
    writer.image_width = image.size.width;
    writer.image_height = image.size.height;
    writer.input_components = 3;
    writer.in_color_space = JCS_RGB;
    jpeg_set_defaults(&writer);
    jpeg_set_quality(&writer, quality, TRUE);
    jpeg_start_compress(&writer, TRUE);
    for (int y = 0; y < image.size.height; ++y) {
      auto* row = const_cast<JSAMPROW>(image.row(y));
      jpeg_write_scanlines(&writer, &row, 1);
    }
    jpeg_finish_compress(&writer);
  });
  if (!done) {
    fail("cannot encode {} x {} pixels as JPEG: {}", image.size.width, image.size.height,
         writer.errors.reason());
  }
  output.bytes.resize(output.bytes.size() - output.free_in_buffer);
  return std::move(output.bytes);
}

}  // namespace boresight::detail

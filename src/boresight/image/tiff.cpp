// TIFF, through libtiff. Only a file's first image is read.
#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>

#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

// An open TIFF, in memory or in a file. libtiff's messages come here, and are never printed.
class TiffReader {
 public:
  TiffReader(std::string_view bytes, const File* file, std::string_view name)
      : bytes_(bytes), file_(file), size_(file ? file->size() : bytes.size()), name_(name) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    // A damaged header must not make libtiff fill gigabytes either.
    TIFFOpenOptionsSetMaxSingleMemAlloc(
        options.get(), static_cast<tmsize_t>((size_ + kAllowanceForBlankImages) * 32768));
    tiff_.reset(TIFFClientOpenExt(
        "", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return of(self).size_; },
        nullptr, nullptr, options.get()));
    if (!tiff_) refuse();
  }

  [[nodiscard]] ImageHeader header() const {
    const auto side = [&](uint32_t tag) {
      return static_cast<int>(std::min<uint32_t>(field<uint32_t>(tag), INT32_MAX));
    };
    const int orientation = field<uint16_t>(TIFFTAG_ORIENTATION);
    return {{side(TIFFTAG_IMAGEWIDTH), side(TIFFTAG_IMAGELENGTH)},
            orientation >= 1 && orientation <= 8 ? orientation : 1};
  }

  void read_pixels(Image& image) {
    keep_colours_under_alpha();
    char why[1024] = "its samples are signed or floating-point";
    const auto format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    TIFFRGBAImage reader;
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) ||
        TIFFRGBAImageBegin(&reader, tiff_.get(), 1, why) == 0) {
      fail("{}: this kind of TIFF cannot be read ({}). Convert it to 8 or 16 bits of grey or RGB.",
           printable(name_), printable(why));
    }
    const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end(&reader,
                                                                          TIFFRGBAImageEnd);
    prepare_image(image, header().size, size_ + kAllowanceForBlankImages, name_);
    std::vector<uint32_t> raster(image.size.area());
    reader.req_orientation = reader.orientation;  // As stored: libtiff can flip, but not turn.
    reason_[0] = '\0';
    if (TIFFRGBAImageGet(&reader, raster.data(), reader.width, reader.height) == 0 ||
        reason_[0] != '\0')
      refuse();
    uint8_t* out = image.pixels.data();
    for (const uint32_t pixel : raster) {
      *out++ = TIFFGetR(pixel);
      *out++ = TIFFGetG(pixel);
      *out++ = TIFFGetB(pixel);
    }
  }

 private:
  static TiffReader& of(void* self) { return *static_cast<TiffReader*>(self); }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t wanted) {
    TiffReader& self = of(handle);
    if (self.at_ >= self.size_) return 0;
    auto count = static_cast<tmsize_t>(std::min<uint64_t>(wanted, self.size_ - self.at_));
    if (self.file_ != nullptr) {
      count = pread(self.file_->descriptor(), out, count, static_cast<off_t>(self.at_));
    } else {
      std::memcpy(out, self.bytes_.data() + self.at_, count);
    }
    self.at_ += std::max<tmsize_t>(count, 0);
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffReader& self = of(handle);
    self.at_ = offset + (from == SEEK_CUR ? self.at_ : from == SEEK_END ? self.size_ : 0);
    return self.at_;
  }

  static int on_error(TIFF* /*tiff*/, void* handle, const char* /*source*/, const char* pattern,
                      va_list values) {
    auto& reason = of(handle).reason_;
    if (reason[0] == '\0') std::vsnprintf(reason, sizeof reason, pattern, values);
    return 1;
  }

  // libjpeg and the fax decoders only warn when they invent pixels.
  static int on_warning(TIFF* tiff, void* handle, const char* source, const char* pattern,
                        va_list values) {
    const std::string_view from = source != nullptr ? source : "";
    const bool invents = from == "JPEGLib" || from.starts_with("Fax");
    return invents ? on_error(tiff, handle, source, pattern, values) : 1;
  }

  template <typename T>
  [[nodiscard]] T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // libtiff multiplies the colours by their alpha, unless it believes that to be done.
  void keep_colours_under_alpha() {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    if (TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) return;
    std::vector<uint16_t> changed(count, EXTRASAMPLE_ASSOCALPHA);
    TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, count, changed.data());
  }

  [[noreturn]] void refuse() const {
    fail_decoding(name_, reason_[0] != '\0' ? reason_ : "its TIFF data is damaged");
  }

  std::string_view bytes_;
  const File* file_;
  uint64_t size_;
  uint64_t at_ = 0;
  std::string_view name_;
  char reason_[200] = "";
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

ImageHeader decode_tiff(std::string_view bytes, std::string_view name, Image* image) {
  TiffReader reader(bytes, nullptr, name);
  if (image != nullptr) reader.read_pixels(*image);
  return reader.header();
}

ImageHeader read_tiff_header(const File& file, std::string_view name) {
  return TiffReader({}, &file, name).header();
}

}  // namespace boresight::detail

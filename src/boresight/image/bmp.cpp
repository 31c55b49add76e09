// BMP, which has no library of its own: Windows' and OS/2 1.x's headers, palettes of 1 to 8 bits,
// run lengths, and colours of 16, 24 and 32 bits.
#include <algorithm>
#include <array>
#include <cstring>

#include "boresight/core/text.h"
#include "boresight/image/decoders.h"

namespace boresight::detail {
namespace {

class BmpReader {
 public:
  BmpReader(std::string_view bytes, std::string_view name)
      : bytes_(bytes), name_(name), header_size_(number(14, 4)), os2_(header_size_ == 12) {
    if (!os2_ && header_size_ < 40) fail_decoding(name, "its BMP header is of no known kind");
    const auto width = static_cast<int32_t>(os2_ ? number(18, 2) : number(18, 4));
    const auto height = static_cast<int32_t>(os2_ ? number(20, 2) : number(22, 4));
    if (width <= 0 || height == 0 || height == INT32_MIN)
      fail_decoding(name, str("it cannot be {} x {} pixels", width, height));
    size_ = {width, std::abs(height)};
    top_down_ = height < 0;
    bits_ = number(os2_ ? 24 : 28, 2);
    compression_ = os2_ ? 0 : number(30, 4);
  }

  [[nodiscard]] ImageSize size() const { return size_; }

  void read_pixels(Image& image) {
    const bool runs =
        (compression_ == kRuns8 && bits_ == 8) || (compression_ == kRuns4 && bits_ == 4);
    const bool packed = bits_ == 16 || bits_ == 32;
    const bool masked = packed && (compression_ == kMasks || compression_ == kMasksWithAlpha);
    const bool indexed = bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8;
    if (!runs && !masked && (compression_ != 0 || !(indexed || packed || bits_ == 24))) {
      fail("{}: this kind of BMP cannot be read ({} bits, compression {}). Convert it to PNG.",
           printable(name_), bits_, compression_);
    }
    const size_t start = number(10, 4);
    const size_t used = (size_t{bits_} * size_.width + 7) / 8;
    const size_t stride = (used + 3) / 4 * 4;
    // The last row's padding is often left out.
    if (!runs) require(start + stride * (size_.height - 1), used);
    prepare_image(image, size_, bytes_.size(), name_);
    if (indexed) read_palette(start);
    if (runs) {
      read_runs(start, image);
      return;
    }
    std::array<uint32_t, 3> masks = {0xFF0000, 0xFF00, 0xFF};
    if (bits_ == 16) masks = {0x7C00, 0x3E0, 0x1F};
    if (masked) masks = {number(54, 4), number(58, 4), number(62, 4)};
    for (int y = 0; y < size_.height; ++y) {
      const auto* in = reinterpret_cast<const uint8_t*>(bytes_.data()) + start + y * stride;
      uint8_t* out = row(image, y);
      for (size_t x = 0; x < static_cast<size_t>(size_.width); ++x, out += 3) {
        if (indexed) {
          std::memcpy(out, palette_[index_at(in, x)].data(), 3);
        } else if (masked || bits_ == 16) {
          unpack(number(start + y * stride + x * (bits_ / 8), bits_ / 8), masks, out);
        } else {
          std::reverse_copy(in + x * (bits_ / 8), in + x * (bits_ / 8) + 3, out);
        }
      }
    }
  }

 private:
  enum Compression { kRuns8 = 1, kRuns4 = 2, kMasks = 3, kMasksWithAlpha = 6 };

  void require(size_t at, size_t length) const {
    if (at > bytes_.size() || length > bytes_.size() - at)
      fail_decoding(name_, "the file is truncated");
  }

  [[nodiscard]] uint32_t number(size_t at, size_t length) const {
    require(at, length);
    uint32_t value = 0;
    for (size_t i = length; i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes_[at + i]);
    return value;
  }

  [[nodiscard]] uint8_t* row(Image& image, int y) const {
    return image.row(top_down_ ? y : size_.height - 1 - y);
  }

  [[nodiscard]] size_t index_at(const uint8_t* in, size_t x) const {
    return in[x * bits_ / 8] >> (8 - bits_ - x * bits_ % 8) & ((1U << bits_) - 1);
  }

  static void unpack(uint32_t pixel, const std::array<uint32_t, 3>& masks, uint8_t* out) {
    for (const uint32_t mask : masks) *out++ = mask == 0 ? 0 : uint64_t{pixel & mask} * 255 / mask;
  }

  // It lies between the header and the pixels. An index beyond it is black.
  void read_palette(size_t end) {
    const size_t step = os2_ ? 3 : 4;
    size_t at = size_t{14} + header_size_;
    for (size_t i = 0; i < size_t{1} << bits_ && at + step <= end; ++i, at += step) {
      for (size_t c = 0; c < 3; ++c) palette_[i][c] = number(at + 2 - c, 1);
    }
  }

  // Pairs of a count and a value. After a count of 0 the value is a command.
  void read_runs(size_t at, Image& image) const {
    enum Command { kEndOfRow, kEndOfImage, kSkip };
    for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = palette_[0][i % 3];
    const auto* data = reinterpret_cast<const uint8_t*>(bytes_.data());
    const auto width = static_cast<size_t>(size_.width);
    size_t x = 0;
    for (int y = 0; y < size_.height && (y + 1 < size_.height || x < width);) {
      const auto put = [&](size_t index) {
        if (x < width) std::memcpy(row(image, y) + 3 * x++, palette_[index].data(), 3);
      };
      const uint32_t count = number(at, 1);
      const uint32_t value = number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (size_t i = 0; i < count; ++i) put(index_at(data + at - 1, i % (8 / bits_)));
      } else if (value == kEndOfRow) {
        x = 0;
        ++y;
      } else if (value == kEndOfImage) {
        return;
      } else if (value == kSkip) {
        x += number(at, 1);
        y += static_cast<int>(number(at + 1, 1));
        at += 2;
      } else {  // That many pixels, as they are.
        const size_t length = (size_t{value} * bits_ + 15) / 16 * 2;
        require(at, length);
        for (size_t i = 0; i < value; ++i) put(index_at(data + at, i));
        at += length;
      }
    }
  }

  std::string_view bytes_;
  std::string_view name_;
  uint32_t header_size_;
  bool os2_;
  ImageSize size_;
  bool top_down_ = false;
  uint32_t bits_ = 0;
  uint32_t compression_ = 0;
  std::array<std::array<uint8_t, 3>, 256> palette_{};
};

}  // namespace

ImageHeader decode_bmp(std::string_view bytes, std::string_view name, Image* image) {
  BmpReader reader(bytes, name);
  if (image != nullptr) reader.read_pixels(*image);
  return {reader.size()};
}

}  // namespace boresight::detail

// PNG label maps, decoded straight into runs. A filtered row of labels is nearly all zeros, so only
// the pixels near an outline are unfiltered. libpng would visit them all.
#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "boresight/core/text.h"
#include "boresight/image/label_files.h"

namespace boresight::detail {
namespace {

constexpr size_t kMaxDeflateRatio = 1032;
constexpr size_t kMaxKeptBuffer = size_t{8} << 20;
enum PngColourType { kPngGrey = 0, kPngRgb = 2, kPngPalette = 3, kPngGreyAlpha = 4, kPngRgba = 6 };
enum PngFilter { kFilterNone, kFilterSub, kFilterUp, kFilterAverage, kFilterPaeth };

[[noreturn]] void fail_png(const std::string& name, std::string_view reason) {
  fail("{}: this PNG file is damaged ({}); copy or write it again", name, reason);
}

uint32_t big_endian_at(std::string_view bytes, size_t at) {
  uint32_t value = 0;
  for (const char byte : bytes.substr(at, 4)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

struct PngChunks {
  PngChunks(std::string_view bytes, const std::string& name) {
    for (bytes.remove_prefix(std::min<size_t>(bytes.size(), 8));;) {
      const size_t size = big_endian_at(bytes, 0);
      if (bytes.size() < size + 12) fail_png(name, "it is cut short");
      const std::string_view type = bytes.substr(4, 4);
      const std::string_view body = bytes.substr(8, size);
      if (type == "IEND") break;
      if (type == "IHDR" || type == "PLTE" || type == "IDAT") {
        if (libdeflate_crc32(0, type.data(), size + 4) != big_endian_at(bytes, size + 8))
          fail_png(name, "a checksum is wrong");
        if (type == "IHDR") header = body;
        if (type == "PLTE") palette = body;
        if (type == "IDAT") packed += body;
      }
      bytes.remove_prefix(size + 12);
    }
    if (header.size() != 13 || packed.size() < 2) fail_png(name, "a chunk is missing");
  }

  std::string_view header;
  std::string_view palette;
  std::string packed;
};

// Up to four bytes, the first lowest. Below 8 bits a pixel, it is one byte of several pixels.
struct PixelRun {
  uint32_t end;
  uint32_t bytes;
};

uint32_t add_bytewise(uint32_t a, uint32_t b) {
  return ((a & 0x7F7F7F7F) + (b & 0x7F7F7F7F)) ^ ((a ^ b) & 0x80808080);
}

uint32_t paeth_bytewise(uint32_t left, uint32_t up, uint32_t corner) {
  if (up == corner) return left;
  if (left == corner) return up;
  uint32_t bytes = 0;
  for (int shift = 0; shift < 32 && (left | up | corner) >> shift != 0; shift += 8) {
    const auto byte = [&](uint32_t pixel) { return static_cast<int>(pixel >> shift & 255); };
    const int to_left = std::abs(byte(up) - byte(corner));
    const int to_up = std::abs(byte(left) - byte(corner));
    const int to_corner = std::abs(byte(left) + byte(up) - 2 * byte(corner));
    const uint32_t nearest =
        to_left <= std::min(to_up, to_corner) ? left : (to_up <= to_corner ? up : corner);
    bytes |= nearest & 255U << shift;
  }
  return bytes;
}

// Unfilters the rows of one image or interlacing pass, from the top.
class RunUnfilter {
 public:
  RunUnfilter(uint32_t width, size_t pixel_size)
      : width_(width),
        pixel_size_(pixel_size),
        ends_(width + kSpareRunEnds),
        row_(width + 1),
        above_(width + 1) {
    row_[1] = {width, 0};
  }

  // Reads up to three bytes past the row. The runs are valid until the next call.
  std::span<const PixelRun> next(int filter, const uint8_t* filtered) {
    row_.swap(above_);
    find_run_ends(filtered, width_, pixel_size_, ends_.data());
    switch (filter) {
      case kFilterNone:
        return unfilter<kFilterNone>(filtered);
      case kFilterSub:
        return unfilter<kFilterSub>(filtered);
      case kFilterUp:
        return unfilter<kFilterUp>(filtered);
      case kFilterAverage:
        return unfilter<kFilterAverage>(filtered);
      default:
        return unfilter<kFilterPaeth>(filtered);
    }
  }

 private:
  // Steps through the stretches in which neither the filtered value nor the row above changes.
  // Once a pixel there repeats its left neighbour, so do all the others.
  template <PngFilter kFilter>
  std::span<const PixelRun> unfilter(const uint8_t* filtered) {
    const uint32_t mask = UINT32_MAX >> (32 - 8 * pixel_size_);
    const uint32_t width = width_;
    const size_t pixel_size = pixel_size_;
    const uint32_t* filtered_end = ends_.data();
    const PixelRun* above = above_.data() + 1;
    PixelRun* out = row_.data();  // The place of the open run. The first entry is a spare.
    uint32_t left = 0;
    uint32_t corner = 0;
    for (uint32_t x = 0; x < width;) {
      uint32_t value = 0;
      std::memcpy(&value, filtered + x * pixel_size, 4);
      value &= mask;
      const uint32_t up = kFilter >= kFilterUp ? above->bytes : 0;
      uint32_t end = kFilter >= kFilterUp ? std::min(*filtered_end, above->end) : *filtered_end;
      bool is_steady = true;
      if constexpr (kFilter == kFilterUp) {
        value = add_bytewise(value, up);
      } else if constexpr (kFilter == kFilterAverage) {
        value = add_bytewise(value, (left & up) + ((left ^ up) >> 1 & 0x7F7F7F7F));
        is_steady = value == left;
      } else if constexpr (kFilter != kFilterNone) {
        is_steady = value == 0;  // Within a stretch, Paeth's predictor is the left pixel too.
        value =
            add_bytewise(value, kFilter == kFilterSub ? left : paeth_bytewise(left, up, corner));
      }
      if (!is_steady) end = x + 1;
      *out = {x, left};
      out += ((value ^ left) | (x == 0 ? 1U : 0U)) != 0 ? 1 : 0;
      x = end;
      left = value;
      corner = up;
      filtered_end += *filtered_end == end ? 1 : 0;
      if constexpr (kFilter >= kFilterUp) above += above->end == end ? 1 : 0;
    }
    *out = {width, left};
    return {row_.data() + 1, out + 1};
  }

  uint32_t width_;
  size_t pixel_size_;
  std::vector<uint32_t> ends_;
  std::vector<PixelRun> row_;
  std::vector<PixelRun> above_;
};

// The pixels from (left, top) on, at these steps.
struct PngPass {
  size_t left, top, across, down;
};
constexpr PngPass kWholeImage[] = {{0, 0, 1, 1}};
constexpr PngPass kAdam7[] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                              {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};

class LabelPngDecoder {
 public:
  LabelPngDecoder(std::string_view bytes, const std::string& name, PngLabels labels)
      : chunks_(bytes, name),
        map_(name, {big_endian_at(chunks_.header, 4), big_endian_at(chunks_.header, 0)}),
        depth_(static_cast<uint8_t>(chunks_.header[8])),
        type_(static_cast<uint8_t>(chunks_.header[9])),
        labels_(labels) {
    constexpr size_t kChannels[] = {1, 0, 3, 1, 2, 0, 4};
    bits_ = type_ <= kPngRgba ? kChannels[type_] * depth_ : 0;
    if (bits_ == 0 || !std::has_single_bit(depth_) || depth_ > (type_ == kPngPalette ? 8 : 16) ||
        (depth_ < 8 && bits_ != depth_) || static_cast<uint8_t>(chunks_.header[12]) > 1)
      fail_png(name, "its header is not valid");
    if (bits_ > 32) fail("{}: it has 16-bit colours; save the labels as a grey image", name);
  }

  LabelMap decode() && {
    const bool is_interlaced = chunks_.header[12] != 0;
    const auto passes = is_interlaced ? std::span<const PngPass>(kAdam7) : kWholeImage;
    size_t size = 0;
    for (const PngPass& pass : passes) size += height_of(pass) * (1 + row_size(pass));
    // A buffer of an ordinary size is kept, for faulting its pages in costs as much as inflating.
    thread_local Column<uint8_t> kept;
    Column<uint8_t> large;
    Column<uint8_t>& filtered = size <= kMaxKeptBuffer ? kept : large;
    inflate_into(filtered, size);
    const uint8_t* next = filtered.data();
    if (!is_interlaced && bits_ >= 8) {
      const bool is_colour = labels_ == PngLabels::kColour;
      const bool is_plain = is_colour ? type_ == kPngRgb : bits_ == 8;  // Its bytes are its label.
      for_each_row(passes[0], next, [&](size_t, std::span<const PixelRun> row) {
        LabelRun* out = map_.add_runs(row.size());
        for (const PixelRun& run : row)
          *out++ = {run.end, is_plain ? static_cast<int32_t>(run.bytes) : label_of(run.bytes)};
      });
      return std::move(map_);
    }
    RowEncoder encoder(map_, {'i', sizeof(int32_t)});
    Column<int32_t> pixels(is_interlaced ? map_.size() : map_.width());
    const auto* const pixel_bytes = reinterpret_cast<const uint8_t*>(pixels.data());
    for (const PngPass& pass : passes) {
      for_each_row(pass, next, [&](size_t y, std::span<const PixelRun> row) {
        expand(row, pass, &pixels[is_interlaced ? y * map_.width() : 0]);
        if (!is_interlaced) encoder.append(pixel_bytes, 1);
      });
    }
    if (is_interlaced) encoder.append(pixel_bytes, map_.shape[0]);
    return std::move(map_);
  }

 private:
  [[nodiscard]] size_t row_size(const PngPass& pass) const {
    return ((map_.width() + pass.across - 1 - pass.left) / pass.across * bits_ + 7) / 8;
  }
  [[nodiscard]] size_t height_of(const PngPass& pass) const {
    return row_size(pass) == 0 ? 0 : (map_.shape[0] + pass.down - 1 - pass.top) / pass.down;
  }

  // zlib's two bytes of header and its checksum are passed over: the chunks have their own.
  void inflate_into(Column<uint8_t>& bytes, size_t size) const {
    if (size / kMaxDeflateRatio > chunks_.packed.size())
      fail_png(map_.name, "it is too short for its size in pixels");
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> engine(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!engine) throw std::bad_alloc();
    bytes.clear();
    bytes.resize(size + 3);
    std::fill_n(&bytes[size], 3, 0);
    if (libdeflate_deflate_decompress(engine.get(), chunks_.packed.data() + 2,
                                      chunks_.packed.size() - 2, bytes.data(), size,
                                      nullptr) != LIBDEFLATE_SUCCESS)
      fail_png(map_.name, "its pixels cannot be unpacked");
  }

  void for_each_row(const PngPass& pass, const uint8_t*& next, const auto& take) const {
    if (height_of(pass) == 0) return;
    const size_t pixel_size = std::max<size_t>(bits_ / 8, 1);
    const size_t size = row_size(pass);
    RunUnfilter unfilter(size / pixel_size, pixel_size);
    for (size_t y = pass.top; y < map_.shape[0]; y += pass.down, next += 1 + size) {
      if (*next > kFilterPaeth) fail_png(map_.name, "a row has an unknown filter");
      take(y, unfilter.next(*next, next + 1));
    }
  }

  void expand(std::span<const PixelRun> row, const PngPass& pass, int32_t* pixels) const {
    const size_t per_item = std::max<size_t>(8 / bits_, 1);
    size_t x = pass.left;
    size_t index = 0;
    for (const PixelRun& run : row) {
      for (; index < run.end * per_item && x < map_.width(); ++index, x += pass.across) {
        pixels[x] = label_of(bits_ >= 8 ? run.bytes
                                        : (run.bytes << (index * bits_ & 7) & 255) >> (8 - bits_));
      }
    }
  }

  [[nodiscard]] int32_t label_of(uint32_t bytes) const {
    if (type_ == kPngRgb || type_ == kPngRgba) {
      bytes &= 0xFFFFFF;
      if (labels_ == PngLabels::kColour) return static_cast<int32_t>(bytes);
      if (bytes != (bytes & 255) * 0x010101) fail_colours();
    } else if (type_ == kPngPalette && labels_ == PngLabels::kColour) {
      if (3 * bytes + 3 > chunks_.palette.size()) fail_png(map_.name, "its palette is too short");
      int32_t colour = 0;
      std::memcpy(&colour, &chunks_.palette[3 * size_t{bytes}], 3);
      return colour;
    }
    return static_cast<int32_t>(depth_ == 16 ? (bytes & 255) << 8 | (bytes >> 8 & 255)
                                             : bytes & 255);
  }

  [[noreturn]] void fail_colours() const {
    fail(
        "{}: it holds colours, not labels; save the labels as a grey or palette image. For COCO's "
        "panoptic files, give the JSON files and `protocol=\"panoptic\"`",
        map_.name);
  }

  PngChunks chunks_;
  LabelMap map_;
  size_t depth_;
  int type_;
  size_t bits_ = 0;  // Of a pixel.
  PngLabels labels_;
};

}  // namespace

LabelMap decode_label_png(std::string_view bytes, const std::string& name, PngLabels labels) {
  return LabelPngDecoder(bytes, name, labels).decode();
}

}  // namespace boresight::detail

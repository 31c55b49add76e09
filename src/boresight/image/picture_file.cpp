#include "boresight/image/picture_file.h"

#include <fcntl.h>

#include <algorithm>

#include "boresight/core/error.h"
#include "boresight/core/file.h"

namespace boresight::detail {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  size_t offset;
  std::string_view bytes;
};

constexpr Signature kSignatures[] = {
    {"JPEG", 0, "\xFF\xD8"},      {"PNG", 0, "\x89PNG"},      {"WebP", 8, "WEBPVP8"},
    {"TIFF", 0, "II*\0"sv},       {"TIFF", 0, "MM\0*"sv},     {"TIFF", 0, "II+\0"sv},
    {"TIFF", 0, "MM\0+"sv},       {"GIF", 0, "GIF87a"},       {"GIF", 0, "GIF89a"},
    {"AVIF", 4, "ftypavi"},       {"HEIC", 4, "ftyphei"},     {"HEIC", 4, "ftypmif1"},
    {"JPEG XL", 0, "\xFF\x0A"},   {"JPEG XL", 4, "JXL \r\n"}, {"JPEG 2000", 0, "\xFF\x4F\xFF\x51"},
    {"JPEG 2000", 4, "jP  \r\n"}, {"OpenEXR", 0, "v/1\x01"},  {"Photoshop", 0, "8BPS\0"sv},
    {"DICOM", 128, "DICM"},
};
constexpr size_t kSignatureBytes = 132;

bool suffix_is_among(const std::filesystem::path& path,
                     std::initializer_list<std::string_view> suffixes) {
  std::string suffix = path.extension().native();
  for (char& c : suffix) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::ranges::find(suffixes, suffix) != suffixes.end();
}

}  // namespace

std::string_view picture_format(std::string_view start) {
  // Two letters are too few to go by, so the header's length, which is below 256, must fit too.
  if (start.starts_with("BM") && start.size() >= 18 && start.substr(15, 3) == "\0\0\0"sv)
    return "BMP";
  for (const Signature& signature : kSignatures) {
    if (start.size() > signature.offset &&
        start.substr(signature.offset).starts_with(signature.bytes))
      return signature.format;
  }
  const bool netpbm =
      start.size() > 2 && start[0] == 'P' && start[1] >= '1' && start[1] <= '7' && start[2] == '\n';
  return netpbm ? "Netpbm" : "";
}

bool starts_as_video(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.size() < 12) return false;
  // Matroska, ASF, MXF, DV, MPEG's program and elementary streams, H.264 and HEVC, AV1, and others.
  for (const std::string_view first :
       {"\x1A\x45\xDF\xA3"sv, "\x30\x26\xB2\x75"sv, "\x06\x0E\x2B\x34"sv, "\x1F\x07\0"sv,
        "\0\0\1\xBA"sv, "\0\0\1\xB3"sv, "\0\0\1\xB0"sv, "\0\0\0\1"sv, "\x12\0\x0A"sv, "FLV\1"sv,
        "OggS"sv, "DKIF"sv, "DHAV"sv, ".RMF"sv, "YUV4MPEG2"sv, "nut/multi"sv}) {
    if (start.starts_with(first)) return true;
  }
  for (const std::string_view atom : {"ftyp", "moov", "mdat", "wide"}) {
    if (start.substr(4, 4) == atom) return true;
  }
  // A transport stream's packets begin with "G", which in AVCHD follows four bytes of time.
  const auto has_packets = [&](size_t at, size_t length) {
    return start.size() > at + 2 * length && start[at] == 'G' && start[at + length] == 'G' &&
           start[at + 2 * length] == 'G';
  };
  return start.substr(8, 4) == "AVI " || has_packets(0, 188) || has_packets(4, 192);
}

bool has_picture_suffix(const std::filesystem::path& path) {
  return suffix_is_among(
      path, {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo",  ".png",  ".webp", ".bmp", ".dib",
             ".tif", ".tiff", ".gif", ".avif", ".heic", ".heif", ".jxl",  ".jp2", ".exr",
             ".psd", ".dcm",  ".dng", ".pbm",  ".pgm",  ".ppm",  ".pnm",  ".pfm", ".tga"});
}

bool is_picture_file(const std::filesystem::path& path) {
  if (has_picture_suffix(path)) return true;
  std::error_code absent;
  if (suffix_is_among(path, {".txt", ".json", ".xml", ".csv", ".yaml", ".yml"}) ||
      !is_regular_file(path, absent))
    return false;
  try {
    const File file(path, O_RDONLY);
    std::string start(std::min<uint64_t>(file.size(), kSignatureBytes), '\0');
    file.read_at(0, start);
    return !picture_format(start).empty();
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace boresight::detail

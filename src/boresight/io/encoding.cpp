#include "boresight/io/encoding.h"

#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utf8proc.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

std::string gunzip(std::string_view packed, const std::string& name) {
  // zlib reads from a descriptor, and the bytes may have come through a pipe.
  const int copy = memfd_create("gzip", MFD_CLOEXEC);
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzdopen(copy, "rb"), gzclose);
  for (size_t at = 0; at < packed.size();) {
    const ssize_t written = pwrite(copy, packed.data() + at, packed.size() - at, at);
    if (!file || written <= 0) fail_file(name, "unpack");
    at += written;
  }
  const size_t limit = std::max<size_t>(packed.size() * kMaxGzipRatio, 64 << 20);
  std::string text;
  std::string piece(1 << 18, '\0');
  // One more read after a short one would clear the error.
  for (int size = std::ssize(piece); size == std::ssize(piece);) {
    check_interrupt();
    size = std::max(0, gzread(file.get(), piece.data(), piece.size()));
    if (text.append(piece, 0, size).size() > limit) {
      fail("{}: the gzip data unpacks to more than the limit of {} times its size; unpack it first",
           name, kMaxGzipRatio);
    }
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  // zlib passes over text that was appended. The last four bytes are then not a length.
  uint32_t length = 0;
  if (packed.size() >= 4) std::memcpy(&length, packed.data() + packed.size() - 4, 4);
  if (status != Z_OK || length > text.size()) {
    fail("{}: the gzip data is {}; copy or compress the file again", name,
         status == Z_BUF_ERROR ? "cut short" : "damaged");
  }
  return text;
}

// JSON's and YAML's rule: text starts with a byte-order mark or with ASCII. Null for UTF-8.
const char* wide_encoding(std::string_view head) {
  const auto zero = [&](size_t i) { return i < head.size() && head[i] == 0; };
  if (zero(0) && zero(1)) return head.size() < 4 || zero(3) ? nullptr : "UTF-32BE";
  if (zero(0) || head.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (zero(1) || head.starts_with("\xFF\xFE")) return zero(2) && zero(3) ? "UTF-32LE" : "UTF-16LE";
  return nullptr;
}

}  // namespace

bool is_plain_text(std::string_view head) {
  return !head.starts_with(kGzipMagic) && !head.starts_with(kUtf8Mark) &&
         wide_encoding(head) == nullptr;
}

std::string to_utf8(std::string_view bytes, const std::string& encoding, const std::string& name) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    fail("{}: the encoding {} is unknown; save it as UTF-8", name, quote(encoding));
  const std::unique_ptr<void, decltype(&iconv_close)> closer(converter, iconv_close);
  std::string text(3 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  const bool sound = iconv(converter, &in, &unread, &out, &room) != SIZE_MAX;
  text.resize(text.size() - room);
  if (!sound) {
    fail("{}: line {}: this is not {} text; save it as UTF-8", name,
         1 + std::count(text.begin(), text.end(), '\n'), printable(encoding));
  }
  return text;
}

std::string decode_text(std::string bytes, const std::string& name) {
  if (bytes.starts_with(kGzipMagic)) bytes = gunzip(bytes, name);
  if (const char* const wide = wide_encoding(bytes)) bytes = to_utf8(bytes, wide, name);
  if (bytes.starts_with(kUtf8Mark)) bytes.erase(0, kUtf8Mark.size());
  return bytes;
}

std::string read_text(const std::filesystem::path& path) {
  const std::string name = printable(path.native());
  std::string text = decode_text(read_file(path), name);
  return is_ascii(text) ? std::move(text) : to_utf8(text, "UTF-8", name);
}

bool is_ascii(std::string_view text) {
  uint64_t bits = 0;
  size_t at = 0;
  for (uint64_t word = 0; at + 8 <= text.size(); at += 8, bits |= word)
    std::memcpy(&word, text.data() + at, 8);
  for (; at < text.size(); ++at) bits |= static_cast<uint8_t>(text[at]);
  return (bits & 0x8080808080808080) == 0;
}

std::string unicode_name(std::string_view name) {
  if (is_ascii(name)) return std::string(name);
  uint8_t* composed = nullptr;
  const ptrdiff_t size = utf8proc_map(reinterpret_cast<const uint8_t*>(name.data()),
                                      std::ssize(name), &composed, UTF8PROC_COMPOSE);
  const std::unique_ptr<uint8_t, decltype(&std::free)> closer(composed, std::free);
  if (size >= 0) return {composed, composed + size};
  std::string escaped;
  for (const uint8_t c : name) escaped += c < 0x80 ? std::string(1, c) : str("%{:02X}", c);
  return escaped;
}

}  // namespace boresight::detail

#include "boresight/io/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "boresight/core/interrupt.h"
#include "boresight/core/parallel.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

std::string gunzip(std::string_view packed, const std::string& name) {
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  const size_t limit = std::max<size_t>(packed.size() * kMaxGzipRatio, 64 << 20);
  std::string text;
  std::string piece(1 << 18, '\0');
  for (size_t used = 0;;) {
    check_interrupt();
    const size_t offered = std::min<size_t>(packed.size() - used, 1 << 30);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data() + used));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    used += offered - stream.avail_in;
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("{}: byte {}: the gzip data is {}; copy or compress the file again", name, used,
           status == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    text.append(piece, 0, piece.size() - stream.avail_out);
    if (text.size() > limit) {
      fail("{}: the gzip data unpacks to more than the limit of {} times its size; unpack it first",
           name, kMaxGzipRatio);
    }
    if (status != Z_STREAM_END) continue;
    if (packed.find_first_not_of('\0', used) == std::string_view::npos) return text;
    inflateReset(&stream);  // Files joined by `cat` are one file.
  }
}

struct WideEncoding {
  size_t unit = 1;  // Bytes.
  bool big_endian = false;
};

// By its byte-order mark, or by the zeros around a first character that is ASCII.
WideEncoding wide_encoding(std::string_view head) {
  if (head.size() < 2) return {};
  if (head.size() >= 4 && head[0] != 0 && head.substr(2, 2) == "\0\0"sv) return {4, false};
  if (head.size() >= 4 && head.starts_with("\0\0"sv) && head[3] != 0) return {4, true};
  if (head.starts_with("\xFF\xFE") || (head[0] != 0 && head[1] == 0)) return {2, false};
  if (head.starts_with("\xFE\xFF") || (head[0] == 0 && head[1] != 0)) return {2, true};
  return {};
}

std::string narrow(std::string_view bytes, WideEncoding encoding, const std::string& name) {
  std::string text;
  text.reserve(bytes.size() / encoding.unit);
  size_t at = 0;
  const auto require = [&](bool sound) {
    if (!sound)
      fail("{}: byte {}: this is not valid UTF-{} text; save it as UTF-8", name, at,
           8 * encoding.unit);
  };
  const auto next = [&] {
    require(at + encoding.unit <= bytes.size());
    char32_t unit = 0;
    for (size_t i = 0; i < encoding.unit; ++i) {
      unit = unit << 8 |
             static_cast<uint8_t>(bytes[at + (encoding.big_endian ? i : encoding.unit - 1 - i)]);
    }
    at += encoding.unit;
    return unit;
  };
  while (at < bytes.size()) {
    char32_t point = next();
    if (is_high_surrogate(point)) {
      const char32_t low = next();
      require(is_low_surrogate(low));
      point = join_surrogates(point, low);
    }
    require(point <= 0x10FFFF && !is_low_surrogate(point));
    append_utf8(text, point);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& name) {
  if (bytes.starts_with(kGzipMagic)) bytes = gunzip(bytes, name);
  if (const WideEncoding encoding = wide_encoding(bytes); encoding.unit > 1)
    bytes = narrow(bytes, encoding, name);
  if (bytes.starts_with(kUtf8Mark)) bytes.erase(0, kUtf8Mark.size());
  return bytes;
}

Input::Input(const std::filesystem::path& path)
    : name_(printable(path.native())), file_(std::make_unique<File>(path, O_RDONLY)) {
  if (file_->is_regular()) {
    stamp_ = stamp();
    size_ = file_->size();
    const std::string head = slice(0, 4);
    if (!head.starts_with(kGzipMagic) && !head.starts_with(kUtf8Mark) &&
        wide_encoding(head).unit == 1)
      return;
  }
  *this = Input(file_->read_rest(), name_);
}

Input::Input(std::string bytes, std::string name)
    : name_(std::move(name)), text_(decode_text(std::move(bytes), name_)), size_(text_.size()) {}

void Input::read_at(uint64_t offset, std::span<char> out) const {
  if (file_) {
    file_->read_at(offset, out);
  } else {
    std::memcpy(out.data(), held().data() + offset, out.size());
  }
}

std::array<int64_t, 3> Input::stamp() const {
  struct stat status{};
  if (fstat(file_->descriptor(), &status) != 0) return {-1};
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void Input::hold(size_t threads) {
  if (!file_) return;
  constexpr size_t kPiece = size_t{2} << 20;
  held_.resize(size_);
  parallel_for((size_ + kPiece - 1) / kPiece, threads, [&](size_t piece, size_t) {
    const size_t start = piece * kPiece;
    file_->read_at(start, std::span(held_).subspan(start, std::min(kPiece, held_.size() - start)));
  });
  file_.reset();
}

std::string Input::slice(uint64_t offset, size_t count) const {
  std::string bytes(std::min<uint64_t>(count, size_ - offset), '\0');
  read_at(offset, bytes);
  return bytes;
}

}  // namespace boresight::detail

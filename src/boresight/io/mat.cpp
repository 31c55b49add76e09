#include "boresight/io/mat.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"
#include "boresight/io/encoding.h"
#include "boresight/io/packed_numbers.h"

namespace boresight::detail {
namespace {

class MatParser {
 public:
  MatParser(std::string_view bytes, const std::string& name)
      : file_(bytes), name_(name), room_(std::max<size_t>(bytes.size() * kMaxGzipRatio, 4 << 20)) {}

  std::vector<MatArray> variables(const std::vector<std::string>& wanted) {
    check_header();
    std::vector<MatArray> arrays(wanted.size());
    std::vector<std::string> seen;
    for (std::string_view rest = file_.substr(kHeaderSize); !rest.empty();) {
      offset_ = file_.size() - rest.size();
      const Element stored = take(rest);
      // A variable's name is near its start, so those that are not wanted are never unpacked whole.
      const bool packed = stored.type == kCompressed;
      std::string bytes = packed ? unpack(stored.data, 512) : std::string();
      const auto body = [&] {
        require(!packed || bytes.size() >= 8);
        return packed ? std::string_view(bytes).substr(8) : stored.data;
      };
      std::string_view head = body();
      (void)take(head);
      (void)take(head);
      seen.push_back(printable(take(head).data));
      const size_t place = std::find(wanted.begin(), wanted.end(), seen.back()) - wanted.begin();
      if (place == wanted.size()) continue;
      if (packed) bytes = unpack(stored.data, SIZE_MAX);
      arrays[place] = array(body(), 0);
    }
    for (const std::string& variable : wanted) {
      if (std::count(seen.begin(), seen.end(), variable) > 0) continue;
      fail("{}: there is no variable {}, only [{}]; is it the benchmark's own file?", name_,
           variable, joined(seen));
    }
    return arrays;
  }

 private:
  enum Type : uint32_t { kMatrix = 14, kCompressed = 15, kUtf8 = 16 };
  enum Class : uint8_t { kCell = 1, kStruct = 2, kChar = 4, kDouble = 6, kUint64 = 15 };
  static constexpr size_t kHeaderSize = 128;
  static constexpr int kDeepest = 32;

  struct Element {
    uint32_t type;
    std::string_view data;
  };

  void require(bool sound) const {
    if (!sound) {
      fail(
          "{}: byte {}: the variable that starts here is damaged or cut short; copy the file again",
          name_, offset_);
    }
  }

  void check_header() const {
    if (file_.size() >= kHeaderSize && file_.substr(124, 4) == std::string_view("\0\1IM", 4))
      return;
    fail("{}: this is {}; save it with MATLAB's `save -v7` or scipy.io.savemat", name_,
         file_.starts_with("MATLAB 7.3") ? "a version 7.3 (HDF5) file"
                                         : "not a little-endian MATLAB file of version 5 to 7");
  }

  Element take(std::string_view& rest) const {
    uint32_t tag[2];
    require(rest.size() >= sizeof tag);
    std::memcpy(tag, rest.data(), sizeof tag);
    if (const uint32_t size = tag[0] >> 16; size > 0) {  // Four bytes or fewer stand in the tag.
      require(size <= 4);
      const Element element{tag[0] & 0xFFFF, rest.substr(4, size)};
      rest.remove_prefix(sizeof tag);
      return element;
    }
    rest.remove_prefix(sizeof tag);
    require(tag[1] <= rest.size());
    const Element element{tag[0], rest.substr(0, tag[1])};
    const size_t padded = tag[0] == kCompressed ? tag[1] : (size_t{tag[1]} + 7) / 8 * 8;
    rest.remove_prefix(std::min(padded, rest.size()));
    return element;
  }

  // Stops once it has `enough` bytes.
  std::string unpack(std::string_view packed, size_t enough) {
    z_stream stream{};
    if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream.avail_in = packed.size();
    std::string bytes;
    for (int status = Z_OK; status != Z_STREAM_END && bytes.size() < enough;) {
      check_interrupt();
      const size_t piece = std::min<size_t>(enough, 64 << 10);
      bytes.resize(bytes.size() + piece);
      stream.next_out = reinterpret_cast<Bytef*>(&bytes[bytes.size() - piece]);
      stream.avail_out = piece;
      status = inflate(&stream, Z_NO_FLUSH);
      require(status == Z_OK || status == Z_STREAM_END);
      bytes.resize(bytes.size() - stream.avail_out);
      if (bytes.size() > room_) {
        fail("{}: it unpacks to more than the limit of {} times its size; save it with -v6", name_,
             kMaxGzipRatio);
      }
    }
    room_ -= bytes.size();
    return bytes;
  }

  // Numbers may be stored in a narrower type than their class.
  [[nodiscard]] std::vector<double> numbers(const Element& element) const {
    constexpr std::string_view kKinds = "-iuiuiuf-f--iu---uu";
    constexpr std::string_view kSizes = "0112244408008800024";
    require(element.type < kKinds.size());
    auto values = unpack_numbers(element.data, kKinds[element.type], kSizes[element.type] - '0');
    require(values.has_value());
    return std::move(*values);
  }

  [[nodiscard]] std::string text(const Element& element) const {
    if (element.type == kUtf8) return std::string(element.data);
    std::string characters;
    for (const double unit : numbers(element)) {
      require(unit >= 0 && unit <= 0x10FFFF);
      append_utf8(characters, static_cast<char32_t>(unit));
    }
    return characters;
  }

  [[nodiscard]] std::vector<std::string> field_names(std::string_view& rest) const {
    const std::vector<double> width = numbers(take(rest));
    const std::string_view names = take(rest).data;
    require(width.size() == 1 && (names.empty() || (width[0] >= 1 && width[0] <= 4096)));
    std::vector<std::string> fields;
    for (size_t at = 0; at < names.size(); at += static_cast<size_t>(width[0])) {
      const std::string_view padded = names.substr(at, static_cast<size_t>(width[0]));
      fields.emplace_back(padded.substr(0, padded.find('\0')));
    }
    return fields;
  }

  [[nodiscard]] MatArray array(std::string_view rest, int depth) const {
    MatArray result;
    if (rest.empty()) return result;
    const std::string_view flags = take(rest).data;
    const std::vector<double> sides = numbers(take(rest));
    (void)take(rest);  // The name.
    require(!flags.empty() && !sides.empty() && depth < kDeepest);
    double count = 1;
    for (const double side : sides) {
      require(side >= 0 && side <= INT32_MAX);
      count *= side;
    }
    result.rows = static_cast<size_t>(sides[0]);
    result.columns = sides.size() > 1 ? static_cast<size_t>(sides[1]) : 1;
    const auto kind = static_cast<uint8_t>(flags[0]);
    if (kind == kChar) {
      result.text = text(take(rest));
    } else if (kind >= kDouble && kind <= kUint64) {
      result.numbers = numbers(take(rest));
      require(static_cast<double>(result.numbers.size()) == count);
    } else if (kind == kCell || kind == kStruct) {
      if (kind == kStruct) {
        result.fields = field_names(rest);
        count *= static_cast<double>(result.fields.size());
      }
      require(8 * count <= static_cast<double>(rest.size()));
      result.items.reserve(std::min<size_t>(static_cast<size_t>(count), 4096));
      while (static_cast<double>(result.items.size()) < count) {
        const Element item = take(rest);
        require(item.type == kMatrix);
        result.items.push_back(array(item.data, depth + 1));
      }
    }
    return result;
  }

  std::string_view file_;
  const std::string& name_;
  size_t room_;  // For unpacked bytes.
  size_t offset_ = 0;
};

}  // namespace

const MatArray& MatArray::field(size_t record, std::string_view name) const {
  static const MatArray kNothing;
  const size_t place = std::find(fields.begin(), fields.end(), name) - fields.begin();
  return place < fields.size() ? items[record * fields.size() + place] : kNothing;
}

std::vector<MatArray> parse_mat(std::string_view bytes, const std::string& name,
                                const std::vector<std::string>& wanted) {
  return MatParser(bytes, name).variables(wanted);
}

std::vector<MatArray> read_mat(const std::filesystem::path& path,
                               const std::vector<std::string>& wanted) {
  return parse_mat(read_file(path), printable(path.native()), wanted);
}

}  // namespace boresight::detail

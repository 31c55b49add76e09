#include "boresight/io/npy.h"

#include <algorithm>
#include <charconv>

#include "boresight/core/bytes.h"
#include "boresight/core/text.h"
#include "boresight/io/packed_numbers.h"

namespace boresight::detail {
namespace {

// The header is a Python dict. This is the text from one key's value on.
std::string_view npy_value(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  return header.substr(std::min(start, header.size()));
}

std::vector<double> to_row_major(const NumberArray& array) {
  std::vector<double> values(array.values.size());
  for (size_t from = 0; from < values.size(); ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const size_t side : array.shape) {
      to = to * side + rest % side;
      rest /= side;
    }
    values[to] = array.values[from];
  }
  return values;
}

void require_npy(bool sound, const std::string& name) {
  if (!sound)
    fail("{}: this .npy file is damaged or cut short; write it again with numpy.save", name);
}

}  // namespace

size_t npy_data_offset(std::string_view prefix) {
  ByteReader length(prefix.substr(8), {});
  return prefix[6] == 1 ? size_t{10} + length.number<uint16_t>()
                        : size_t{12} + length.number<uint32_t>();
}

NpyHeader parse_npy_header(std::string_view bytes, const std::string& name) {
  require_npy(bytes.size() >= kNpyPrefixSize && bytes.starts_with(kNpyMagic) &&
                  npy_data_offset(bytes) <= bytes.size(),
              name);
  const std::string_view text =
      bytes.substr(0, npy_data_offset(bytes)).substr(bytes[6] == 1 ? 10 : 12);
  const std::string_view type = npy_value(text, "'descr'");  // As in '<f4'.
  const std::string_view shape = npy_value(text, "'shape'");
  require_npy(type.size() >= 5 && shape.starts_with('('), name);
  NpyHeader header{type[2] == 'b' ? 'u' : type[2],
                   type[4] == '\'' && type[3] >= '1' && type[3] <= '8' ? type[3] - size_t{'0'} : 0,
                   type[1] == '>', npy_value(text, "'fortran_order'").starts_with("True")};
  if (!unpack_numbers({}, header.kind, header.size)) {
    fail("{}: the array's type is {}; save it as float32 or float64", name,
         quote(type.substr(0, type.find(','))));
  }
  for (const std::string& side : split(shape.substr(1, shape.find(')') - 1), ',')) {
    if (side.empty()) continue;
    size_t& parsed = header.shape.emplace_back();
    require_npy(std::from_chars(side.data(), side.data() + side.size(), parsed).ec == std::errc(),
                name);
  }
  return header;
}

NumberArray parse_npy(std::string_view bytes, const std::string& name) {
  const NpyHeader header = parse_npy_header(bytes, name);
  const size_t size = header.size;
  std::string data(bytes.substr(npy_data_offset(bytes)));
  for (size_t at = 0; header.big_endian && at + size <= data.size(); at += size)
    std::reverse(data.begin() + at, data.begin() + at + size);
  NumberArray array{header.shape, unpack_numbers(data, header.kind, size).value()};
  double count = 1;
  for (const size_t side : array.shape) count *= static_cast<double>(side);
  require_npy(count == static_cast<double>(array.values.size()), name);
  if (header.fortran_order) array.values = to_row_major(array);
  return array;
}

}  // namespace boresight::detail

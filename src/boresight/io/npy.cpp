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

}  // namespace

NumberArray parse_npy(std::string_view bytes, const std::string& name) {
  const auto require = [&](bool sound) {
    if (!sound)
      fail("{}: this .npy file is damaged or cut short; write it again with numpy.save", name);
  };
  require(bytes.size() >= 12 && bytes.starts_with(kNpyMagic));
  ByteReader length(bytes.substr(8), name);
  const size_t start = bytes[6] == 1 ? 10 : 12;
  const size_t header_size = bytes[6] == 1 ? length.number<uint16_t>() : length.number<uint32_t>();
  require(start + header_size <= bytes.size());
  const std::string_view header = bytes.substr(start, header_size);
  std::string data(bytes.substr(start + header_size));

  const std::string_view type = npy_value(header, "'descr'");  // As in '<f4'.
  require(type.size() >= 5);
  const size_t size = type[4] == '\'' && type[3] >= '1' && type[3] <= '8' ? type[3] - '0' : 0;
  for (size_t at = 0; type[1] == '>' && size > 0 && at + size <= data.size(); at += size)
    std::reverse(data.begin() + at, data.begin() + at + size);
  auto values = unpack_numbers(data, type[2] == 'b' ? 'u' : type[2], size);
  if (!values) {
    fail("{}: the array's type is {}; save it as float32 or float64", name,
         quote(type.substr(0, type.find(','))));
  }

  NumberArray array{{}, std::move(*values)};
  const std::string_view shape = npy_value(header, "'shape'");
  require(shape.starts_with('('));
  double count = 1;
  for (const std::string& side : split(shape.substr(1, shape.find(')') - 1), ',')) {
    if (side.empty()) continue;
    size_t& parsed = array.shape.emplace_back();
    require(std::from_chars(side.data(), side.data() + side.size(), parsed).ec == std::errc());
    count *= static_cast<double>(parsed);
  }
  require(count == static_cast<double>(array.values.size()));
  if (npy_value(header, "'fortran_order'").starts_with("True")) array.values = to_row_major(array);
  return array;
}

}  // namespace boresight::detail

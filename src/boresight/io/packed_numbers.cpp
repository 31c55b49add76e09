#include "boresight/io/packed_numbers.h"

#include <cmath>
#include <cstdint>
#include <cstring>

namespace boresight::detail {
namespace {

template <typename T>
std::vector<double> widened(std::string_view bytes) {
  std::vector<double> numbers(bytes.size() / sizeof(T));
  for (size_t i = 0; i < numbers.size(); ++i) {
    T value;
    std::memcpy(&value, bytes.data() + i * sizeof(T), sizeof(T));
    numbers[i] = static_cast<double>(value);
  }
  return numbers;
}

std::vector<double> widened_halves(std::string_view bytes) {
  std::vector<double> numbers = widened<uint16_t>(bytes);
  for (double& number : numbers) {
    const auto bits = static_cast<int>(number);
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    number = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) number = fraction == 0 ? HUGE_VAL : NAN;
    if (bits >> 15 != 0) number = -number;
  }
  return numbers;
}

}  // namespace

std::optional<std::vector<double>> unpack_numbers(std::string_view bytes, char kind, size_t size) {
  if (kind == 'f') {
    if (size == 2) return widened_halves(bytes);
    if (size == 4) return widened<float>(bytes);
    if (size == 8) return widened<double>(bytes);
  } else if (kind == 'i' || kind == 'u') {
    if (size == 1) return kind == 'i' ? widened<int8_t>(bytes) : widened<uint8_t>(bytes);
    if (size == 2) return kind == 'i' ? widened<int16_t>(bytes) : widened<uint16_t>(bytes);
    if (size == 4) return kind == 'i' ? widened<int32_t>(bytes) : widened<uint32_t>(bytes);
    if (size == 8) return kind == 'i' ? widened<int64_t>(bytes) : widened<uint64_t>(bytes);
  }
  return std::nullopt;
}

}  // namespace boresight::detail

// Packing values into bytes, for saved state and for messages between ranks.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "boresight/core/id.h"

namespace boresight::detail {

static_assert(std::endian::native == std::endian::little, "Stored numbers are little-endian.");

/// XXH3, 64 bits. It detects damage, not forgery.
[[nodiscard]] uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

template <typename T>
[[nodiscard]] std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

class ByteWriter {
 public:
  template <typename T>
    requires std::is_arithmetic_v<T>
  void number(T value) {
    bytes += bytes_of<T>({&value, 1});
  }
  /// A 64-bit length, then the bytes.
  void text(std::string_view value) {
    number<uint64_t>(value.size());
    bytes += value;
  }
  template <typename T>
  void numbers(std::span<const T> values) {
    text(bytes_of(values));
  }
  void id(const Id& value);

  std::string bytes;
};

/// Reads what ByteWriter wrote. Throws InvalidInput, naming `source`, if the bytes run out.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, std::string source)
      : rest_(bytes), source_(std::move(source)) {}

  template <typename T>
  [[nodiscard]] T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  [[nodiscard]] std::string_view text() { return take(number<uint64_t>()); }
  template <typename T>
  [[nodiscard]] std::vector<T> numbers() {
    const std::string_view bytes = text();
    require(bytes.size() % sizeof(T) == 0);
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  [[nodiscard]] Id id();

  /// A 64-bit count of items that take a byte or more each.
  [[nodiscard]] size_t count();
  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// Throws the error for damaged bytes unless `sound`.
  void require(bool sound) const;

 private:
  std::string_view take(uint64_t size);

  std::string_view rest_;
  std::string source_;
};

}  // namespace boresight::detail

// Long lists of numbers in the report's page: their bytes, in Base64. page/data.js reads them.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "boresight/core/json_writer.h"
#include "boresight/io/base64.h"

namespace boresight::detail {

template <typename Stored, typename T>
void write_column_as(JsonWriter& json, const char* type, const std::vector<T>& values) {
  static_assert(std::endian::native == std::endian::little);
  const std::vector<Stored> stored(values.begin(), values.end());
  const std::string_view bytes(reinterpret_cast<const char*>(stored.data()),
                               stored.size() * sizeof(Stored));
  json.begin_object().key("type").value(type).key("bytes").value(encode_base64(bytes)).end_object();
}

/// In the narrowest type that holds them all.
inline void write_column(JsonWriter& json, const std::vector<uint32_t>& values) {
  const uint32_t largest = values.empty() ? 0 : std::ranges::max(values);
  if (largest <= UINT8_MAX) {
    write_column_as<uint8_t>(json, "u1", values);
  } else if (largest <= UINT16_MAX) {
    write_column_as<uint16_t>(json, "u2", values);
  } else {
    write_column_as<uint32_t>(json, "u4", values);
  }
}

/// In single precision.
inline void write_column(JsonWriter& json, const std::vector<double>& values) {
  write_column_as<float>(json, "f4", values);
}

}  // namespace boresight::detail

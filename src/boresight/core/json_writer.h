// Writes JSON as a stream, with no tree in between: result files run to millions of records.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "boresight/core/id.h"

namespace boresight::detail {

/// The output is always valid: non-finite numbers become null, and invalid UTF-8 becomes U+FFFD.
/// Doubles are written in the fewest digits that read back to the same bits.
class JsonWriter {
 public:
  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(const std::string& text) { return value(std::string_view(text)); }
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(double number);
  JsonWriter& value(bool flag) { return raw(flag ? "true" : "false"); }
  JsonWriter& value(std::integral auto number) { return raw(std::to_string(number)); }
  JsonWriter& value(const Id& id) { return id.is_text() ? value(id.str()) : raw(id.str()); }
  template <typename T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : raw("null");
  }
  JsonWriter& array(const auto& values) {
    begin_array();
    for (const auto& item : values) value(item);
    return end_array();
  }

  /// A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  /// What was written since the last call.
  [[nodiscard]] std::string take();

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace boresight::detail

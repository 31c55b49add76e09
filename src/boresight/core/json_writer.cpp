#include "boresight/core/json_writer.h"

#include <charconv>
#include <cmath>
#include <utility>

#include "boresight/core/text.h"

namespace boresight::detail {

JsonWriter& JsonWriter::raw(std::string_view json) {
  if (needs_comma_) text_ += ", ";
  text_ += json;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  text_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ": ";
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  raw("\"");
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto lead = static_cast<uint8_t>(text[0]);
    if (length == 0) {
      text_ += "\\ufffd";
    } else if (lead < 0x20) {
      text_ += str("\\u{:04x}", lead);
    } else {
      if (lead == '"' || lead == '\\') text_ += '\\';
      text_ += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  if (!std::isfinite(number)) return raw("null");
  char buffer[32];
  const std::string_view digits(buffer, std::to_chars(buffer, std::end(buffer), number).ptr);
  raw(digits);
  if (digits.find_first_of(".e") == std::string_view::npos) text_ += ".0";
  return *this;
}

std::string JsonWriter::take() { return std::exchange(text_, {}); }

}  // namespace boresight::detail

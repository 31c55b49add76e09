#include "boresight/core/text.h"

#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <system_error>

#include "boresight/core/error.h"

namespace boresight::detail {

std::string format_list(fmt::string_view pattern, fmt::format_args values) {
  return fmt::vformat(pattern, values);
}

void fail_list(fmt::string_view pattern, fmt::format_args values) {
  throw InvalidInput(format_list(pattern, values));
}

void fail_file(const std::filesystem::path& path, std::string_view action) {
  const int code = errno;
  throw FileError(str("{}: cannot {}: {}", printable(path.native()), action,
                      std::generic_category().message(code)),
                  code);
}

size_t utf8_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0U; };
  const unsigned lead = byte(0);
  if (lead < 0x80) return text.empty() ? 0 : 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

void append_utf8(std::string& text, char32_t code_point) {
  const int tail = int{code_point >= 0x80} + int{code_point >= 0x800} + int{code_point >= 0x10000};
  constexpr unsigned kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[tail] | code_point >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (code_point >> (6 * i) & 63));
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    size_t length = utf8_length(text);
    const bool control = lead < 0x20 || lead == 0x7F ||
                         (length == 2 && lead == 0xC2 && static_cast<uint8_t>(text[1]) < 0xA0);
    if (length == 0 || control) {
      out += str("\\x{:02x}", lead);
      length = 1;
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return out;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 120;
  return str("\"{}{}\"", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  if (count == 1) return str("1 {}", one);
  return many.empty() ? str("{} {}s", count, one) : str("{} {}", count, many);
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i == 0 ? "" : separator).append(items[i]);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    std::string& item = items.emplace_back(text.substr(start, end - start));
    item.erase(item.find_last_not_of(' ') + 1).erase(0, item.find_first_not_of(' '));
    start = end + 1;
  }
  return items;
}

double parse_number(std::string_view text, std::string_view what) {
  const char* const begin = text.data();
  double value = 0;
  const auto result = std::from_chars(begin, begin + text.size(), value);
  if (result.ec != std::errc() || result.ptr != begin + text.size() || !std::isfinite(value)) {
    fail("{} has {} where a number belongs", what, quote(text));
  }
  return value;
}

std::string_view version() { return BORESIGHT_VERSION; }

}  // namespace boresight::detail

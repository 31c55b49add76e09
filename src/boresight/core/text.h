// Building messages and throwing errors.
#pragma once

#include <fmt/base.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "boresight/core/error.h"

namespace boresight::detail {

// fmt's implementation is compiled once, in text.cpp. Include <fmt/format.h> nowhere else.
std::string format_list(fmt::string_view pattern, fmt::format_args values);
[[noreturn]] void fail_list(fmt::string_view pattern, fmt::format_args values);

/// fmt::format.
template <typename... T>
[[nodiscard]] std::string str(fmt::format_string<T...> pattern, T&&... values) {
  return format_list(pattern.get(), fmt::make_format_args(values...));
}

/// Throws InvalidInput with a formatted message.
template <typename... T>
[[noreturn]] void fail(fmt::format_string<T...> pattern, T&&... values) {
  fail_list(pattern.get(), fmt::make_format_args(values...));
}

/// Throws FileError for errno, as "PATH: cannot ACTION: reason".
[[noreturn]] void fail_file(const std::filesystem::path& path, std::string_view action);

/// Users' text, safe for a terminal: control characters and invalid UTF-8 are escaped.
[[nodiscard]] std::string printable(std::string_view text);

/// printable(), in double quotes, and cut short if it is long.
[[nodiscard]] std::string quote(std::string_view text);

/// The length of the UTF-8 character that starts `text`, or 0 if it is not valid.
[[nodiscard]] size_t utf8_length(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);

/// "1 image", "3 images". The default plural adds an s.
[[nodiscard]] std::string counted(size_t count, std::string_view one, std::string_view many = {});

[[nodiscard]] std::string joined(const std::vector<std::string>& items,
                                 std::string_view separator = ", ");

/// The pieces between separators, without the spaces around them.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);

/// A finite decimal number. Throws InvalidInput, naming `what`, for any other text.
[[nodiscard]] double parse_number(std::string_view text, std::string_view what);

[[nodiscard]] std::string_view version();

}  // namespace boresight::detail

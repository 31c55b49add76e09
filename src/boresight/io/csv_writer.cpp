#include "boresight/io/csv_writer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "boresight/core/text.h"
#include "boresight/io/encoding.h"

namespace boresight::detail {
namespace {

bool starts_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r') || text.starts_with('\n')) return true;
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  // East Asian spreadsheets also take the full-width signs.
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"=", "+", "-", "@", "＝", "＋", "－", "＠"},
      [&](std::string_view sign) { return text.starts_with(sign); });
}

// As "007", "1e5", "3/4", "10%", "MARCH1", "2 pm" and "true" would be.
bool would_be_converted(std::string_view text) {
  std::string letters;
  bool has_digit = false;
  for (const unsigned char c : text) {
    has_digit |= std::isdigit(c) != 0;
    if (std::isalpha(c) != 0 || c == '_' || c >= 0x80)
      letters += static_cast<char>(std::tolower(c));
  }
  if (!has_digit) return letters == "true" || letters == "false";
  if (letters.empty() || letters == "e" || letters == "am" || letters == "pm") return true;
  constexpr std::string_view kMonths =
      " january february march april may june july august september october november december";
  return letters.size() >= 3 && kMonths.find(' ' + letters) != std::string_view::npos;
}

}  // namespace

CsvWriter& CsvWriter::value(std::string_view text) {
  const bool quoted = text.find_first_of(",;\"\t\r\n") != std::string_view::npos;
  field(quoted ? "\"" : "");
  if (text.starts_with('\'') || starts_formula(text) || would_be_converted(text)) text_ += '\'';
  while (!text.empty()) {
    const size_t length = text[0] == '\0'                 ? 0
                          : text[0] > 0 && text[0] < 0x7F ? 1
                                                          : utf8_length(text);
    if (text[0] == '"') text_ += '"';
    text_ += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  if (quoted) text_ += '"';
  return *this;
}

CsvWriter& CsvWriter::value(double number) {
  if (!std::isfinite(number)) return field({});
  char digits[32];
  return field({digits, std::to_chars(digits, std::end(digits), number).ptr});
}

CsvWriter& CsvWriter::value(const Id& id) {
  constexpr size_t kDigitsKept = 15;
  const std::string text = id.str();
  return id.is_text() || text.size() > kDigitsKept ? value(text) : field(text);
}

CsvWriter& CsvWriter::field(std::string_view text) {
  if (std::exchange(needs_comma_, true)) text_ += ',';
  text_ += text;
  return *this;
}

void CsvWriter::end_row() {
  text_ += '\n';
  needs_comma_ = false;
}

std::string CsvWriter::take() {
  if (!is_ascii(text_)) text_.insert(0, "\xEF\xBB\xBF");
  return std::exchange(text_, {});
}

}  // namespace boresight::detail

#include "boresight/io/json_scanner.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
constexpr bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

bool is_json_digit(char c) { return c >= '0' && c <= '9'; }

// What a valid number that is out of a double's range becomes: infinity or zero.
double saturated(std::string_view number) {
  const size_t mark = std::min(number.find_first_of("eE"), number.size());
  double exponent = 0;
  for (const char c : number.substr(mark)) {
    if (is_json_digit(c)) exponent = exponent * 10 + (c - '0');
  }
  if (number.find('-', mark) != std::string_view::npos) exponent = -exponent;
  exponent += static_cast<double>(std::min(number.find('.'), mark)) -
              static_cast<double>(number.find_first_of("123456789"));
  return std::copysign(exponent > 0 ? INFINITY : 0.0, number[0] == '-' ? -1.0 : 1.0);
}

}  // namespace

void JsonScanner::refuse(std::string cause) const { throw JsonProblem{at, std::move(cause)}; }

void JsonScanner::unexpected(std::string_view description) const {
  refuse(str("expected {}, but found {}", description,
             *at == '\0' ? "a zero byte" : quote({at, strnlen(at, 16)})));
}

bool JsonScanner::take(std::string_view word) {
  if (peek() != word[0] || std::memcmp(at, word.data(), word.size()) != 0) return false;
  at += word.size();
  return true;
}

void JsonScanner::open(char bracket, std::string_view name) {
  if (!take(bracket)) unexpected(str("{} as {}", name, bracket == '[' ? "an array" : "a string"));
}

double JsonScanner::any_number(std::string_view name) {
  if (take("NaN")) return NAN;
  if (take("Infinity")) return INFINITY;
  if (take("-Infinity")) return -INFINITY;
  const char* const start = at;
  const auto digits = [&] {
    if (!is_json_digit(*at)) unexpected(at == start ? str("a number in {}", name) : "a digit");
    while (is_json_digit(*at)) ++at;
  };
  if (*at == '-') ++at;
  if (*at == '0') {
    ++at;
  } else {
    digits();
  }
  if (*at == '.') {
    ++at;
    digits();
  }
  if (*at == 'e' || *at == 'E') {
    at += at[1] == '+' || at[1] == '-' ? 2 : 1;
    digits();
  }
  double value = 0;
  return std::from_chars(start, at, value).ec == std::errc() ? value : saturated({start, at});
}

void JsonScanner::numbers(std::string_view name, Column<double>& out) {
  constexpr size_t kRoom = 64;
  elements(name, [&] {
    const size_t size = out.size();
    out.resize(size + kRoom);
    peek();
    const size_t count = kernels_.read_numbers(at, &out[size], kRoom);
    if (count == 0) out[size] = any_number(name);
    out.resize(size + std::max<size_t>(count, 1));
  });
}

void JsonScanner::unescape() {
  constexpr std::string_view kLetters = "\\\"/bfnrt";
  constexpr std::string_view kMeanings = "\\\"/\b\f\n\r\t";
  if (const size_t index = kLetters.find(at[1]); index != std::string_view::npos) {
    unescaped_ += kMeanings[index];
    at += 2;
    return;
  }
  const auto unit_at = [](const char* escape, uint32_t& unit) {
    return escape[0] == '\\' && escape[1] == 'u' &&
           std::from_chars(escape + 2, escape + 6, unit, 16).ptr == escape + 6;
  };
  uint32_t point = 0;
  if (!unit_at(at, point)) unexpected("an escape (write a backslash as \\\\)");
  at += 6;
  // A lone surrogate is kept: Python writes one for each byte of a file name that is not UTF-8.
  if (uint32_t low = 0; is_high_surrogate(point) && unit_at(at, low) && is_low_surrogate(low)) {
    point = join_surrogates(point, low);
    at += 6;
  }
  append_utf8(unescaped_, point);
}

std::string_view JsonScanner::string(std::string_view name) {
  open('"', name);
  const char* pending = at;
  unescaped_.clear();
  for (;;) {
    at = kernels_.end_of_plain_text(at);
    if (*at == '"') {
      const std::string_view rest(pending, at++);
      return unescaped_.empty() ? rest : unescaped_ += rest;
    }
    if (*at == '\\') {
      unescaped_.append(pending, at - pending);
      unescape();
      pending = at;
    } else if (static_cast<uint8_t>(*at) < 0x80) {
      unexpected("the string's closing quote");
    } else if (const size_t length = utf8_length({at, 4}); length > 0) {
      at += length;
    } else {
      refuse("the text is not valid UTF-8; save the file as UTF-8");
    }
  }
}

Id JsonScanner::id(std::string_view name) {
  if (peek() == '"') return std::string(string(name));
  const char* const start = at;
  if (*at != '-' && !is_json_digit(*at)) unexpected(str("{} as a number or a string", name));
  if (!std::isfinite(any_number(name))) refuse(str("{} is not a finite number", name));
  const std::string_view spelling(start, at);
  return spelling.find_first_of("123456789") < spelling.find_first_of("eE")
             ? Id::from_number(spelling)
             : Id(0);
}

std::string_view JsonScanner::key() {
  if (peek() != '"') unexpected("a key in double quotes");
  const std::string_view text = string({});
  expect(':', "':'");
  return text;
}

void JsonScanner::skip_value(int depth) {
  const char first = peek();
  if (first == '"') {
    string({});
  } else if (first != '[' && first != '{') {
    if (kernels_.skip_numbers(at, nullptr, 1) == 1 || take("true") || take("false") || take("null"))
      return;
    if (first != '-' && first != 'N' && first != 'I' && !is_json_digit(first))
      unexpected("a value");
    any_number("a value");
  } else if (depth == kMaxJsonDepth) {
    refuse(str("values are nested deeper than the limit of {} levels", kMaxJsonDepth));
  } else if (first == '[') {
    elements({}, [&] {
      peek();
      if (kernels_.skip_numbers(at, nullptr, SIZE_MAX) == 0) skip_value(depth + 1);
    });
  } else {
    ++at;
    if (take('}')) return;
    do {
      key();
      skip_value(depth + 1);
    } while (take(','));
    expect('}', "',' or '}'");
  }
}

int JsonScanner::learn_gap(ObjectLayout& layout, size_t index) {
  const char* const start = at;
  uint64_t head = 0;
  std::memcpy(&head, at, sizeof head);
  ObjectLayout::Gap& spelling =
      layout.spellings_[index == 0 ? 0 : 1][head * 0x9E3779B97F4A7C15 >> 58];
  if (spelling.matches(at)) {
    layout.gaps_[index] = spelling;
    at += spelling.size;
    return spelling.key;
  }
  int found = ObjectLayout::kEnd;
  if (index == 0) expect('{', "an object");
  if (!take('}')) {
    if (index > 0) expect(',', "',' or '}'");
    const auto wanted = std::find(layout.keys_.begin(), layout.keys_.end(), key());
    found = wanted == layout.keys_.end() ? ObjectLayout::kOtherKey
                                         : static_cast<int>(wanted - layout.keys_.begin());
    peek();
  }
  ObjectLayout::Gap& gap = layout.gaps_[index];
  if (const size_t size = at - start; size <= sizeof gap.text) {
    gap = {{}, {}, static_cast<uint32_t>(size), found};
    std::memcpy(gap.text.data(), start, size);
    std::memset(gap.mask.data(), 0xFF, size);
    spelling = gap;
  }
  return found;
}

}  // namespace boresight::detail

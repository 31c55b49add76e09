#include "boresight/io/text_rows.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr std::string_view kMinusSign = "\xE2\x88\x92";

// The characters at which the plain split of a line must stop and look.
constexpr auto kEndsPlainField = [] {
  std::array<bool, 256> table{};
  for (size_t c = 0; c < table.size(); ++c) table[c] = c <= '#' || c >= 0x80;
  table[','] = table[';'] = table['|'] = true;
  return table;
}();

std::string_view without_padding(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    // With the no-break space, the Ctrl-Z that ends old files, and the marks in joined ones.
    for (const std::string_view pad : {" ", "\t", "\xC2\xA0", "\x1A", "\xEF\xBB\xBF"}) {
      if (text.starts_with(pad)) text.remove_prefix(pad.size());
      if (text.ends_with(pad)) text.remove_suffix(pad.size());
    }
  }
  return text;
}

char separator_of(std::string_view line, char usual) {
  std::string bare;  // Without what is in quotes.
  bool quoted = false;
  for (const char c : line) {
    quoted ^= c == '"';
    bare += quoted ? '"' : c;
  }
  const auto count = [&](char c) { return std::count(bare.begin(), bare.end(), c); };
  // Beside decimal commas there is one separator fewer than there are commas, at the least.
  for (const char other : {';', '|', '\t'}) {
    if (count(other) > 0 && count(other) + 1 >= count(',') && (other != '\t' || usual == ','))
      return other;
  }
  if (count(',') == 0) return ' ';
  if (usual == ',') return ',';
  for (size_t i = 1; i + 1 < bare.size(); ++i) {
    const bool blank = bare[i] == ' ' || bare[i] == '\t';
    if (blank && bare[i - 1] > ' ' && bare[i - 1] != ',' && bare[i + 1] != ',') return ' ';
  }
  return ',';
}

// Up to 15 digits and a power of ten are both exact, so one division rounds correctly.
bool parse_short_decimal(std::string_view text, double& value) {
  static constexpr double kPowers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  if (text.empty() || text.size() > 15) return false;
  int64_t digits = 0;
  size_t point = text.size();
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] >= '0' && text[i] <= '9') {
      digits = digits * 10 + (text[i] - '0');
    } else if (text[i] == '.' && point == text.size() && i > 0) {
      point = i;
    } else {
      return false;
    }
  }
  value = static_cast<double>(digits);
  if (point < text.size()) value /= kPowers[text.size() - point - 1];
  return true;
}

// Lower case, letters and digits only, with the usual other names of a column made one.
std::string column_key(std::string_view name) {
  std::string key;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) key += static_cast<char>(std::tolower(c));
  }
  if (key.size() > 2 && key.ends_with("id")) key.resize(key.size() - 2);
  static constexpr std::pair<std::string_view, std::string_view> kSame[] = {
      {"xmin", "x1"},     {"ymin", "y1"},        {"xmax", "x2"},          {"ymax", "y2"},
      {"width", "w"},     {"height", "h"},       {"confidence", "score"}, {"conf", "score"},
      {"label", "class"}, {"category", "class"}, {"action", "class"},     {"time", "timestamp"}};
  for (const auto& [other, usual] : kSame) {
    if (key == other) return std::string(usual);
  }
  return key;
}

}  // namespace

bool parse_decimal(std::string_view field, double& value, bool commas_are_decimal) {
  const auto whole = [&](std::string_view text) {
    const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
    return result.ec == std::errc() && result.ptr == text.data() + text.size();
  };
  if (whole(field)) return true;
  std::string text(field.substr(field.starts_with('+') ? 1 : 0));
  if (text.starts_with(kMinusSign)) text.replace(0, kMinusSign.size(), "-");
  if (const size_t comma = text.find(','); comma != std::string::npos) {
    const size_t first = text.starts_with('-') ? 1 : 0;
    if (!commas_are_decimal && text.size() - comma == 4 && comma - first <= 3 && text[first] != '0')
      return false;
    text[comma] = '.';
  }
  return whole(text);
}

bool TextRows::next() {
  while (held_ || !rest_.empty()) {
    if (!std::exchange(held_, false)) {
      if (++line_ % 4096 == 0) check_interrupt();
      fields_.clear();
      separator_ = usual_;
      // Most lines hold nothing but fields and the usual separator, and are split in this one pass.
      const char* const end = rest_.data() + rest_.size();
      const char* at = rest_.data();
      for (const char* start = at;; start = ++at) {
        while (at != end && !kEndsPlainField[static_cast<uint8_t>(*at)]) ++at;
        if (at != start || usual_ > ' ') fields_.emplace_back(start, at - start);
        if (at == end || *at != usual_ || *at < ' ') break;
      }
      const char* const stop = std::find_if(at, end, [](char c) { return c == '\n' || c == '\r'; });
      if (stop != at) split_line({rest_.data(), stop});
      rest_ = {stop, end};
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest_.size()));
    }
    while (!fields_.empty() && fields_.back().empty()) fields_.pop_back();
    // Excel's first line may name the separator.
    if (fields_.empty() || (line_ == 1 && size() == 1 && fields_[0] == "sep=")) continue;
    if (!order_.empty()) {
      const std::vector<std::string_view> given = std::exchange(fields_, {});
      for (const size_t place : order_) fields_.push_back(place < given.size() ? given[place] : "");
      while (!fields_.empty() && fields_.back().empty()) fields_.pop_back();
    }
    return true;
  }
  return false;
}

void TextRows::split_line(std::string_view line) {
  fields_.clear();
  unquoted_.clear();
  const std::string_view bare = without_padding(line);
  if (bare.starts_with('#') && usual_ != kLiteralLines && !separator_is_kept_)
    return pass_comment(bare);
  if (line.find('\0') != std::string_view::npos) refuse("this is not text; is it the right file?");
  if (usual_ == kLiteralLines) {
    const bool quoted = bare.size() > 2 && bare.starts_with('"') && bare.ends_with('"');
    return fields_.push_back(quoted ? bare.substr(1, bare.size() - 2) : bare);
  }
  if (usual_ != kWholeLines && !separator_is_kept_) separator_ = separator_of(bare, usual_);
  split_at(separator_ == '\t' ? line : bare, separator_);
}

void TextRows::pass_comment(std::string_view line) {
  // A spreadsheet takes an id that starts with a minus sign for a formula, and saves its error.
  for (const std::string_view error :
       {"#NAME?", "#REF!", "#VALUE!", "#NUM!", "#NULL!", "#DIV/0!", "#N/A", "#ERROR!"}) {
    if (!line.starts_with(error)) continue;
    refuse(
        str("a spreadsheet has replaced the first field by {}; import that column as text", error));
  }
  size_t numbers = 0;
  for (size_t start = 1, end = 0; start < line.size(); start = end + 1) {
    end = std::min(line.find_first_of(" \t,;|", start), line.size());
    if (double value = 0; parse_decimal(line.substr(start, end - start), value)) ++numbers;
  }
  if (numbers >= 4 && commented_rows_++ == 0) first_commented_line_ = line_;
}

void TextRows::warn_about_comments(std::vector<std::string>& warnings) const {
  if (commented_rows_ == 0) return;
  warnings.push_back(
      str("{}: line {}: it holds numbers as a row does, but starts with #, so it is passed over as "
          "a comment ({} in all). To keep a row, put its first field in quotes or remove the #.",
          printable(name_), first_commented_line_, counted(commented_rows_, "line")));
}

void TextRows::split_at(std::string_view line, char separator) {
  const std::string_view ends = separator == ' ' ? " \t" : std::string_view(&separator, 1);
  for (size_t at = 0; at < line.size();) {
    const size_t start = line.find_first_not_of(separator == '\t' ? " " : " \t", at);
    if (start == std::string_view::npos) return;
    if (line[start] != '"') {
      at = std::min(line.find_first_of(ends, start), line.size());
      fields_.push_back(without_padding(line.substr(start, at++ - start)));
      continue;
    }
    std::string& field = unquoted_.emplace_back();
    for (at = start + 1;; ++at) {
      if (at == line.size()) refuse("a quotation mark is not closed; close or remove it");
      if (line[at] == '"') {
        ++at;
        if (!line.substr(at).starts_with('"')) break;  // Two stand for one.
      }
      field += line[at];
    }
    const size_t end = std::min(line.find_first_of(ends, at), line.size());
    if (!without_padding(line.substr(at, end - at)).empty())
      refuse("there is text after a closing quotation mark; put it inside");
    fields_.push_back(without_padding(field));
    at = end + 1;
  }
}

void TextRows::skip_header(std::string_view columns, size_t required) {
  if (!next()) return;
  held_ = true;
  const auto has_number = [](const TextRows& rows) {
    for (size_t i = rows.size(); i-- > 0;) {
      if (rows.is_number(i)) return true;
    }
    return false;
  };
  if (size() >= required && (has_number(*this) || !is_header(columns))) return;
  // Short rows are titles only if a header follows. Otherwise the reader will refuse them.
  TextRows ahead = *this;
  constexpr int kMostTitles = 5;
  for (int row = 0; row <= kMostTitles && ahead.next(); ++row) {
    if (ahead.size() < required) continue;
    if (has_number(ahead) || !ahead.is_header(columns)) return;
    ahead.follow_header(columns, required);
    *this = std::move(ahead);
    return;
  }
}

// A row without numbers may also be data gone wrong, such as "tensor(0.5)" or "None" in each field.
bool TextRows::is_header(std::string_view columns) const {
  std::vector<std::string> keys;
  for (const std::string_view field : fields_) keys.push_back(column_key(field));
  for (const std::string& name : split(columns, ' ')) {
    if (std::count(keys.begin(), keys.end(), column_key(name)) == 1) return true;
  }
  // Unknown names differ from each other, and have digits only at their end, as in "Column1".
  return std::ranges::all_of(fields_, [&](std::string_view field) {
    const std::string_view word = field.substr(0, field.find_last_not_of("0123456789") + 1);
    return field.empty() || (word.find_first_of("0123456789") == std::string_view::npos &&
                             (size() > 256 || std::ranges::count(fields_, field) == 1));
  });
}

void TextRows::follow_header(std::string_view columns, size_t required) {
  std::vector<std::string> keys;
  for (const std::string_view field : fields_) keys.push_back(column_key(field));
  std::vector<size_t> order;
  bool moved = false;
  for (const std::string& name : split(columns, ' ')) {
    order.push_back(std::find(keys.begin(), keys.end(), column_key(name)) - keys.begin());
    moved |= order.back() != keys.size() && order.back() != order.size() - 1;
  }
  const auto absent = std::find(order.begin(), order.end(), keys.size());
  const bool has_others = absent == order.end() && keys.size() > order.size();
  if (!moved && !has_others) return;
  if (absent < order.begin() + required) {
    refuse(str("the header's columns are in an unusual order, and not all are known; name them {}",
               columns));
  }
  order_.assign(order.begin(), absent);
}

bool TextRows::parse(std::string_view field, double& value) const {
  return parse_short_decimal(field, value) || parse_decimal(field, value, separator_ == ';');
}

bool TextRows::is_number(size_t field) const {
  double value = 0;
  return parse(fields_[field], value);
}

double TextRows::number(size_t field, std::string_view what) const {
  double value = 0;
  if (!parse(fields_[field], value)) {
    refuse(str("{} is {}, where a number belongs; write it plainly, as in 1234.5", what,
               quote(fields_[field])));
  }
  if (!std::isfinite(value))
    refuse(str("{} is {}; every number must be finite", what, printable(fields_[field])));
  return value;
}

int64_t TextRows::integer(size_t field, std::string_view what) const {
  const double value = number(field, what);
  if (std::abs(value) > 0x1p53 || static_cast<double>(static_cast<int64_t>(value)) != value)
    refuse(str("{} is {}; it must be a whole number", what, printable(fields_[field])));
  return static_cast<int64_t>(value);
}

void TextRows::refuse(std::string_view problem) const {
  fail("{}: line {}: {}", printable(name_), line_, problem);
}

void TextRows::refuse_size(std::string_view form) const {
  refuse(str("the row has {}; write it as {}", counted(size(), "field"), form));
}

}  // namespace boresight::detail

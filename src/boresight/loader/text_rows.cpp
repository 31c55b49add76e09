#include "boresight/loader/text_rows.h"

#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/interrupt.h"
#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

std::string_view without_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

TextRows::TextRows(std::filesystem::path path, char separator)
    : path_(std::move(path)), separator_(separator), text_(read_file(path_)) {
  if (text_.starts_with("\xEF\xBB\xBF")) read_ = 3;
}

bool TextRows::next() {
  for (line_ = {}; line_.empty();) {
    if (read_ >= text_.size()) return false;
    if (++number_ % 4096 == 0) check_interrupt();
    const size_t end = std::min(text_.find('\n', read_), text_.size());
    line_ = without_blanks(std::string_view(text_).substr(read_, end - read_));
    read_ = end + 1;
  }
  fields_.clear();
  for (size_t start = 0, end = 0; end <= line_.size(); ++end) {
    if (end < line_.size() &&
        !(separator_ == ' ' ? is_blank(line_[end]) : line_[end] == separator_)) {
      continue;
    }
    if (separator_ != ' ' || end > start)
      fields_.push_back(without_blanks(line_.substr(start, end - start)));
    start = end + 1;
  }
  return true;
}

double TextRows::number(size_t field, std::string_view what) const {
  try {
    return parse_number(fields_[field], what);
  } catch (const InvalidInput& error) {
    fail("{}: {}", where(), error.what());
  }
}

std::string TextRows::where() const {
  return str("{}: line {}", printable(path_.native()), number_);
}

}  // namespace boresight::detail

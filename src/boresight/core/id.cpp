#include "boresight/core/id.h"

#include <charconv>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight {

Id Id::from_number(std::string_view spelling) {
  const char* const begin = spelling.data();
  const char* const end = begin + spelling.size();
  Id id;
  const auto whole = std::from_chars(begin, end, id.integer_);
  if (whole.ec == std::errc() && whole.ptr == end) return id;

  double value = 0;
  const auto real = std::from_chars(begin, end, value);
  if (real.ec != std::errc() || real.ptr != end || !std::isfinite(value)) {
    detail::fail("{} cannot be an id; use a finite number or a string",
                 detail::printable(spelling));
  }
  const bool only_digits = whole.ptr == end;
  if (!only_digits && value == std::trunc(value)) return from_number(detail::str("{:.0f}", value));
  id.kind_ = Kind::kOtherNumber;
  id.integer_ = 0;
  id.text_ = only_digits ? std::string(spelling) : detail::str("{}", value);
  return id;
}

std::strong_ordering Id::compare(const Id& other) const {
  if (is_text() != other.is_text()) return is_text() <=> other.is_text();
  if (is_text()) return text_ <=> other.text_;

  const auto value_of = [](const std::string& digits) {
    double value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  };
  const std::string mine = str();
  const std::string theirs = other.str();
  const double a = value_of(mine);
  const double b = value_of(theirs);
  if (a != b) return a < b ? std::strong_ordering::less : std::strong_ordering::greater;
  // Integers too long for a double to tell apart.
  const auto order = std::pair(mine.size(), mine) <=> std::pair(theirs.size(), theirs);
  return a < 0 ? 0 <=> order : order;
}

std::string detail::show(const Id& id) { return id.is_text() ? quote(id.str()) : id.str(); }

}  // namespace boresight

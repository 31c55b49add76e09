// Writes CSV that a spreadsheet opens without running or converting users' text.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "boresight/core/id.h"

namespace boresight::detail {

/// Text that a spreadsheet would take for a formula, a number, a date or a truth value gets an
/// apostrophe before it, and so does text that starts with one. Invalid UTF-8 becomes U+FFFD.
class CsvWriter {
 public:
  CsvWriter& value(std::string_view text);
  CsvWriter& value(const std::string& text) { return value(std::string_view(text)); }
  CsvWriter& value(const char* text) { return value(std::string_view(text)); }
  /// In the fewest digits that read back to the same bits. An empty field if it is not finite.
  CsvWriter& value(double number);
  CsvWriter& value(std::integral auto number) { return value(Id(number)); }
  /// A number of more digits than a spreadsheet keeps is written as text.
  CsvWriter& value(const Id& id);
  template <typename T>
  CsvWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : field({});
  }
  void end_row();

  /// With a byte-order mark if it is not all ASCII: without one, Excel does not read UTF-8.
  [[nodiscard]] std::string take();

 private:
  CsvWriter& field(std::string_view text);

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace boresight::detail

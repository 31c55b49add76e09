// Rows of fields from a CSV or text file, as programs write them and as people save them.
#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "boresight/io/encoding.h"

namespace boresight::detail {

/// A number as people type it, with + or the typographic minus, or with a decimal comma. 1,234 may
/// be a thousand and more, so it is a number only if `commas_are_decimal`. False for other text.
[[nodiscard]] bool parse_decimal(std::string_view field, double& value,
                                 bool commas_are_decimal = false);

/// Takes any line ending, blank rows, lines that start with #, quoted fields, spaces around fields,
/// and commas, semicolons, tabs, bars or spaces between them. Errors name the file and the line.
class TextRows {
 public:
  /// What the format itself puts between fields. It decides where a line could be read two ways.
  /// kLiteralLines is kWholeLines where # and a lone " are text too, as in a list of class names.
  enum Separator : char { kCommas = ',', kSpaces = ' ', kWholeLines = '\n', kLiteralLines = '\r' };

  /// Keeps views of `text` and of the file's `name`.
  TextRows(std::string_view text, std::string_view name, Separator usual)
      : rest_(text), name_(name), usual_(usual) {}

  /// Passes a header row and titles above it, if the text starts so. `columns` names the fields,
  /// with spaces between them, of which a row needs the first `required`. A header that has these
  /// names in another order is followed.
  void skip_header(std::string_view columns, size_t required);

  /// Splits all later rows as the one in hand was, and takes # as text: for rows of free text.
  void keep_separator() {
    usual_ = static_cast<Separator>(separator_);
    separator_is_kept_ = true;
  }

  /// Moves to the next row that is not blank. False at the end.
  bool next();

  /// Empty fields at the end of a row do not count.
  [[nodiscard]] size_t size() const { return fields_.size(); }
  [[nodiscard]] std::string_view operator[](size_t field) const { return fields_[field]; }
  [[nodiscard]] bool is_number(size_t field) const;
  /// Finite, and correctly rounded. `what` names the field for errors.
  [[nodiscard]] double number(size_t field, std::string_view what) const;
  /// Also from 3.0.
  [[nodiscard]] int64_t integer(size_t field, std::string_view what) const;

  /// Refuses a row with too few or too many fields. `form` shows the right one.
  void require(size_t fewest, size_t most, std::string_view form) const {
    if (size() < fewest || size() > most) refuse_size(form);
  }
  /// Throws InvalidInput: "FILE: line 3: PROBLEM".
  [[noreturn]] void refuse(std::string_view problem) const;
  [[nodiscard]] size_t line() const { return line_; }
  /// Adds a warning if any of the comments so far held numbers as a row does.
  void warn_about_comments(std::vector<std::string>& warnings) const;

 private:
  void split_line(std::string_view line);
  void pass_comment(std::string_view line);
  void split_at(std::string_view line, char separator);
  [[nodiscard]] bool is_header(std::string_view columns) const;
  void follow_header(std::string_view columns, size_t required);
  [[nodiscard]] bool parse(std::string_view field, double& value) const;
  [[noreturn]] void refuse_size(std::string_view form) const;

  std::string_view rest_;
  std::string_view name_;
  Separator usual_;
  char separator_ = 0;  // Of this row.
  bool separator_is_kept_ = false;
  size_t line_ = 0;
  size_t commented_rows_ = 0;
  size_t first_commented_line_ = 0;
  bool held_ = false;  // The row in hand is still to be returned by next().
  std::vector<std::string_view> fields_;
  std::vector<size_t> order_;  // From a header: where each column stands.
  std::list<std::string> unquoted_;
};

}  // namespace boresight::detail

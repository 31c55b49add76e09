// Reads a text file's lines and their fields.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace boresight::detail {

/// Skips a byte order mark and blank lines, and trims lines and fields.
class TextRows {
 public:
  /// A `separator` of ' ' means any run of spaces and tabs.
  TextRows(std::filesystem::path path, char separator);

  /// Moves to the next line, or returns false.
  bool next();
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] size_t size() const { return fields_.size(); }
  [[nodiscard]] std::string_view operator[](size_t field) const { return fields_[field]; }
  [[nodiscard]] double number(size_t field, std::string_view what) const;
  /// "PATH: line N".
  [[nodiscard]] std::string where() const;

 private:
  std::filesystem::path path_;
  char separator_;
  std::string text_;
  size_t read_ = 0;
  size_t number_ = 0;
  std::string_view line_;
  std::vector<std::string_view> fields_;
};

}  // namespace boresight::detail

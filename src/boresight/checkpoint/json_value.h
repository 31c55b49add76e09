// A parsed JSON document, for the small files that describe checkpoints and runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace boresight::detail {

/// Parsing, and asking for what is not there, throw InvalidInput that names the source.
class JsonValue {
 public:
  [[nodiscard]] static JsonValue parse(std::string_view text, const std::string& source);

  [[nodiscard]] bool is_null() const { return kind_ == kNull; }
  [[nodiscard]] bool flag() const;
  /// A whole number from 0 to 2^62.
  [[nodiscard]] int64_t count() const;
  /// NaN for null, which is how JsonWriter writes it.
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<JsonValue>& items() const;
  /// An object's values in the file's order. Each knows its key().
  [[nodiscard]] const std::vector<JsonValue>& members() const;
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const JsonValue& operator[](std::string_view key) const;

 private:
  friend class JsonTreeBuilder;
  enum Kind { kNull, kFlag, kCount, kNumber, kText, kArray, kObject };
  void expect(bool sound, const char* what) const;

  Kind kind_ = kNull;
  int64_t count_ = 0;
  double number_ = 0;
  std::string text_;
  std::string key_;
  std::string source_;
  std::vector<JsonValue> children_;
};

}  // namespace boresight::detail

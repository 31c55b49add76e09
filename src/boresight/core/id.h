// The name of an image or a category.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace boresight {

/// A number or a text. 7 and "7" differ; 7 and 7.0 are equal. Numbers sort by value and before
/// texts, which sort by code point.
class Id {
 public:
  Id() = default;
  template <std::integral T>
  Id(T number) : integer_(static_cast<int64_t>(number)) {
    if (number > 0 && integer_ < 0) *this = from_number(std::to_string(number));
  }
  Id(std::string text) : kind_(Kind::kText), text_(std::move(text)) {}
  Id(const char* text) : Id(std::string(text)) {}

  /// From a JSON number's spelling. Integers of any length stay exact.
  [[nodiscard]] static Id from_number(std::string_view spelling);

  [[nodiscard]] bool is_text() const { return kind_ == Kind::kText; }
  /// Whether this is a whole number that fits 64 bits.
  [[nodiscard]] bool is_integer() const { return kind_ == Kind::kInteger; }
  /// The value if is_integer(), else 0.
  [[nodiscard]] int64_t integer() const { return integer_; }
  /// The text, or the number's digits.
  [[nodiscard]] std::string str() const { return is_integer() ? std::to_string(integer_) : text_; }

  /// Equal for equal ids. It may change between releases, so do not store it.
  [[nodiscard]] size_t hash() const {
    return is_integer() ? integer_ : std::hash<std::string>()(text_);
  }

  bool operator==(const Id&) const = default;
  std::strong_ordering operator<=>(const Id& other) const {
    return is_integer() && other.is_integer() ? integer_ <=> other.integer_ : compare(other);
  }

 private:
  [[nodiscard]] std::strong_ordering compare(const Id& other) const;
  enum class Kind : uint8_t { kInteger, kOtherNumber, kText };
  Kind kind_ = Kind::kInteger;
  int64_t integer_ = 0;
  std::string text_;
};

namespace detail {

/// For messages: a number bare, a text in quotes.
[[nodiscard]] std::string show(const Id& id);

}  // namespace detail
}  // namespace boresight

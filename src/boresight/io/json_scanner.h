// A strict JSON reader that builds no tree. It checks everything that it skips, too.
//
// Beyond RFC 8259 it takes NaN, Infinity and -Infinity, which Python writes.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "boresight/core/id.h"
#include "boresight/core/memory.h"
#include "boresight/io/json_kernels.h"

namespace boresight::detail {

inline constexpr int kMaxJsonDepth = 256;

/// What the scanner throws. Whoever holds the text knows the file, and makes an InvalidInput of it.
struct JsonProblem {
  const char* at;
  std::string cause;
};

/// The keys that a reader wants from one kind of object, and a memory of how the last such object
/// was spelled. The text between two values is nearly always what it was then, so one comparison
/// replaces parsing it.
class ObjectLayout {
 public:
  static constexpr int kOtherKey = -1;
  explicit ObjectLayout(std::vector<std::string_view> keys) : keys_(std::move(keys)) {}

 private:
  friend class JsonScanner;
  static constexpr int kEnd = -2;
  static constexpr size_t kWords = 6;

  struct Gap {
    std::array<uint64_t, kWords> text = {1};  // Matches nothing, under an empty mask.
    std::array<uint64_t, kWords> mask = {};
    uint32_t size = 0;
    int key = kEnd;

    [[nodiscard]] bool matches(const char* at) const {
      const auto difference = [&](size_t i) {
        uint64_t word = 0;
        std::memcpy(&word, at + 8 * i, 8);
        return (word & mask[i]) ^ text[i];
      };
      return (difference(0) | difference(1) | difference(2)) == 0 &&
             (size <= 24 || (difference(3) | difference(4) | difference(5)) == 0);
    }
  };

  std::vector<std::string_view> keys_;
  std::array<Gap, 24> gaps_;  // Later members share the last.
  // For keys whose order varies: an object's first gaps, then all others, by how they start.
  std::array<std::array<Gap, 64>, 2> spellings_;
};

class JsonScanner {
 public:
  /// The text at `start` must end in a zero byte, and have kJsonPadding readable bytes around it.
  explicit JsonScanner(const char* start) : at(start) {}

  const char* at;

  /// Passes white space, and returns the next character without taking it.
  [[gnu::always_inline]] char peek() {
    while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) ++at;
    return *at;
  }
  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at;
    return true;
  }
  bool take(std::string_view word);
  void expect(char wanted, const char* description) {
    if (!take(wanted)) unexpected(description);
  }
  [[noreturn]] void unexpected(std::string_view description) const;
  [[noreturn]] void refuse(std::string cause) const;

  /// `name` is the field's, for errors. The result may be non-finite.
  double number(std::string_view name) {
    double value = 0;
    peek();
    return kernels_.read_numbers(at, &value, 1) == 1 ? value : any_number(name);
  }
  /// Appends an array of numbers to `out`.
  void numbers(std::string_view name, Column<double>& out);
  /// Takes an array of exactly this many finite, plainly spelled numbers. Otherwise takes nothing.
  bool take_plain_array(std::span<double> out) {
    if (peek() != '[') return false;
    const char* const start = at++;
    if (kernels_.read_numbers(at, out.data(), out.size()) == out.size() && take(']')) return true;
    at = start;
    return false;
  }
  /// Valid until the next string is read.
  std::string_view string(std::string_view name);
  /// A number or a string.
  Id id(std::string_view name);
  /// Takes a short run of digits that is a whole number. Otherwise takes nothing.
  bool take_small_integer(int64_t& value) {
    peek();
    const char* end = at;
    for (value = 0; *end >= '0' && *end <= '9' && end - at < 18; ++end)
      value = value * 10 + (*end - '0');
    if (end == at || (*end != ',' && *end != '}') || (*at == '0' && end - at > 1)) return false;
    at = end;
    return true;
  }
  void skip_value(int depth = 0);

  /// Calls `read()` at each element of an array.
  void elements(std::string_view name, const auto& read) {
    open('[', name);
    if (take(']')) return;
    do {
      read();
    } while (take(','));
    expect(']', "',' or ']'");
  }

  /// Calls `read(k)` at the value of each member whose key is the layout's k-th. Skips the others.
  void members(ObjectLayout& layout, const auto& read) {
    for (size_t i = 0;; i += i + 1 < layout.gaps_.size() ? 1 : 0) {
      const ObjectLayout::Gap& gap = layout.gaps_[i];
      int key = gap.key;
      if (gap.matches(at)) {
        at += gap.size;
      } else {
        key = learn_gap(layout, i);
      }
      if (key == ObjectLayout::kEnd) return;
      if (key == ObjectLayout::kOtherKey) {
        skip_value();
      } else {
        read(key);
      }
    }
  }

  /// Takes a key and its colon.
  std::string_view key();

 private:
  void open(char bracket, std::string_view name);
  double any_number(std::string_view name);
  void unescape();
  int learn_gap(ObjectLayout& layout, size_t index);

  JsonKernels kernels_ = json_kernels();
  std::string unescaped_;
};

}  // namespace boresight::detail

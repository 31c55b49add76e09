// Reads a record in one step, if it is spelled like one that was read before.
//
// A program writes all of its records alike: the same text, with other numbers and strings in the
// holes. So each valid record leaves a pattern, and a later one that fits it is valid too. Whatever
// fits no pattern is left to JsonScanner, which alone reports errors.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "boresight/io/json_scanner.h"

namespace boresight::detail {

class RecordPatterns {
 public:
  struct Member {
    /// Its value without white space, with 0 for each number and "" for each string: `[0,0]`.
    std::string form;
    /// Its first place in values(). A number takes one, and a string two, for text().
    uint32_t slot = 0;
  };
  using Members = std::map<std::string, Member, std::less<>>;

  /// A number directly under one of these keys fits only if it is written as a whole number.
  explicit RecordPatterns(std::vector<std::string_view> whole_keys)
      : whole_keys_(std::move(whole_keys)) {}

  /// The end of the record at `at`, or null if it fits no pattern.
  [[nodiscard]] const char* match(const char* at) {
    if (steps_.empty()) return nullptr;
    const char* const end = match_record_(steps_.data(), at, found_);
    matches_ += end != nullptr ? 1 : 0;
    return end;
  }
  /// These three are of the last match.
  [[nodiscard]] uint32_t label() const { return found_.label; }
  [[nodiscard]] const double* values() const { return values_.data(); }
  /// With kJsonPadding bytes of '0' on both sides.
  [[nodiscard]] std::string_view text(uint32_t slot) const {
    return {text_.data() + static_cast<uint32_t>(values_[slot]),
            static_cast<uint32_t>(values_[slot + 1])};
  }

  /// Takes the pattern of a valid record that did not match, if `label_for` gives it a label. Once
  /// most records do not match, it drops all patterns and learns no more.
  void learn(const char* record,
             const std::function<std::optional<uint16_t>(const Members&)>& label_for);

 private:
  void insert(std::span<const PatternStep> path);

  std::vector<std::string_view> whole_keys_;
  std::vector<PatternStep> steps_;
  Column<double> values_;
  Column<char> text_;
  PatternMatch found_{};
  size_t matches_ = 0;
  size_t misses_ = 0;
  decltype(JsonKernels::match_record) match_record_ = json_kernels().match_record;
};

}  // namespace boresight::detail

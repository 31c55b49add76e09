// Reads many records in one step, if they are spelled like ones that were read before.
//
// A program writes all of its records alike: the same text, with other numbers and strings in the
// holes. So each valid record leaves a pattern, and a later one that fits it is valid too. Whatever
// fits no pattern is left to JsonScanner, which alone reports errors.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "boresight/io/json_scanner.h"
#include "boresight/io/pattern_kernel.h"

namespace boresight::detail {

class RecordPatterns {
 public:
  struct Member {
    /// Its value without white space, with 0 for each number and "" for each string: `[0,0]`.
    std::string form;
    uint32_t number = 0;  ///< The place of its first number among the record's,
    uint32_t text = 0;    ///< and that of its first string.
  };
  using Members = std::map<std::string, Member, std::less<>>;

  /// A number directly under one of `whole_keys` fits only if it is written as a whole number.
  /// Under one of `unread_keys`, a list of lists of numbers is only checked, may have any length,
  /// and has the form `[[]]`. A record with about `most_steps` values or more leaves no pattern.
  RecordPatterns(std::vector<std::string_view> whole_keys,
                 std::vector<std::string_view> unread_keys, size_t most_steps)
      : whole_keys_(std::move(whole_keys)),
        unread_keys_(std::move(unread_keys)),
        most_steps_(most_steps) {}

  /// Some of the records that start in `text` before `limit`, up to the first that fits no pattern.
  /// `text` is padded as for JsonScanner. The result is valid until the next call.
  [[nodiscard]] std::span<const MatchedRecord> match(std::string_view text, const char* limit);

  /// Takes the pattern of a valid record that did not match, with what follows it up to the `next`,
  /// if `label_for` gives it a label. Once most records do not match, it drops all patterns.
  void learn(const char* record, const char* next,
             const std::function<std::optional<uint16_t>(const Members&)>& label_for);

 private:
  void insert(std::span<const PatternStep> path);

  std::vector<std::string_view> whole_keys_;
  std::vector<std::string_view> unread_keys_;
  size_t most_steps_;
  std::vector<PatternStep> steps_;
  size_t matches_ = 0;
  size_t misses_ = 0;
};

}  // namespace boresight::detail

// The vector kernel under RecordPatterns.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace boresight::detail {

/// Fixed text, then a hole. The step after it in memory comes next; or if it does not fit, `other`.
struct PatternStep {
  /// The last step's text ends with the next record's brace.
  enum Hole : uint8_t { kNumber, kWhole, kText, kUnreadLists, kNothing, kEnd };

  std::array<char, 32> text;
  uint32_t mask;  ///< A bit for each byte of the text.
  uint8_t size;
  Hole hole;
  uint16_t label;  ///< In the last step.
  uint16_t other;  ///< 0 for none.
};

struct MatchedRecord {
  const char* next;  ///< The start of the record after it.
  const double* numbers;
  const std::string_view* texts;  ///< Each with kJsonPadding bytes of '0' on both sides.
  size_t label;
};

/// As RecordPatterns::match. The result lies in a buffer of this thread's.
[[nodiscard]] std::span<const MatchedRecord> match_patterns(const PatternStep* steps,
                                                            std::string_view text,
                                                            const char* limit);

}  // namespace boresight::detail

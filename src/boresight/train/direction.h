// Whether a metric should rise or fall, going by its name.
#pragma once

#include <string_view>

namespace boresight::detail {

struct Direction {
  bool higher_is_better = true;
  bool guessed = true;  ///< The name has no word that we know, or words that disagree.
};

/// Looks for usual words, such as "Dice" or "hd95", in any letter case and any place in the name.
[[nodiscard]] Direction direction_of_name(std::string_view name);

/// The rule for plain numbers under which runs were saved before they recorded the direction.
[[nodiscard]] bool was_higher_better(std::string_view name);

}  // namespace boresight::detail

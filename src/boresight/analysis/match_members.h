// What `matches --json` prints beside the scores. `json` is a JsonWriter, or has its methods.
#pragma once

#include "boresight/analysis/match_rows.h"

namespace boresight::detail {

/// In the order in which they are shown.
inline constexpr std::array kOutcomes = {
    Outcome::kHit,       Outcome::kClass,      Outcome::kLocation, Outcome::kBoth,
    Outcome::kDuplicate, Outcome::kBackground, Outcome::kMissed,   Outcome::kIgnored};

[[nodiscard]] inline size_t count_of(const Matches& matches, Outcome outcome) {
  return std::ranges::count(matches.rows, outcome, &Match::outcome);
}

/// The names of the confusion matrix's rows and columns.
[[nodiscard]] std::vector<std::string> confusion_classes(const Matches& matches);

void write_members(auto& json, const Matches& matches) {
  json.key("explained").value(matches.explained).key("min_score").value(matches.min_score);
  json.key("outcomes").begin_object();
  for (const Outcome outcome : kOutcomes)
    json.key(outcome_name(outcome)).value(count_of(matches, outcome));
  json.end_object().key("classes").array(confusion_classes(matches));
  write_calibration(json.key("calibration"), matches.calibration);
}

}  // namespace boresight::detail

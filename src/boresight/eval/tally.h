// Everything that has been matched so far. Combining tallies is commutative and idempotent, which
// is why no sharding can change a score.
#pragma once

#include <map>
#include <set>
#include <string>

#include "boresight/core/id.h"
#include "boresight/eval/class_votes.h"
#include "boresight/metrics/matches.h"

namespace boresight::detail {

struct Tally {
  std::map<Id, ImageMatches> images;
  std::set<Id> conflicts;  ///< Images that arrived twice, with different outcomes.
  std::set<Id> skipped;    ///< Unknown images, under a protocol that skips them.
  std::set<Id> unknown_categories;
  std::set<Id> category_bounds;    ///< The lowest and the highest category id of any detection.
  std::set<std::string> warnings;  ///< The readers'.
  std::set<std::string> notes;     ///< Likewise. Saved state leaves them out.
  ClassVotes class_votes;
  Arena arena;  ///< Holds the matches that came from bytes.

  /// Of two outcomes for one image, the one with more detections stays, and their bytes decide
  /// between equals.
  void absorb(Tally&& other);
  /// The same for many, at the cost of one sort.
  void absorb(std::vector<Tally> others);
  void note_category(const Id& id);
};

}  // namespace boresight::detail

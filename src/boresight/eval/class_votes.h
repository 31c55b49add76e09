// Evidence that results whose category ids all exist still mean other categories by them.
#pragma once

#include <optional>

#include "boresight/metrics/truth.h"

namespace boresight::detail {

/// Counts over the detections that lie on an object. They are not part of saved state.
struct ClassVotes {
  size_t pairs = 0;
  size_t as_id = 0;      ///< The detection's category id is the object's,
  size_t as_index = 0;   ///< or its place among the sorted ids, from 0,
  size_t as_index1 = 0;  ///< or from 1,
  size_t one_below = 0;  ///< or one less than it.

  ClassVotes& operator+=(const ClassVotes& other);
};

/// Asks only a few of the image's detections, for this runs on every image that is scored.
[[nodiscard]] ClassVotes vote_on_classes(const ImageInput& image, const Truth& truth);

/// A warning, if another numbering fits far better than the ids do.
[[nodiscard]] std::optional<std::string> explain_votes(const ClassVotes& votes);

}  // namespace boresight::detail

// The number by which a user finds an object in a COCO file.
#pragma once

#include "boresight/labels/table.h"

namespace boresight::detail {

/// Empty unless the annotation's "id" is a whole number from 0 to 2^53: others are kept as hashes.
[[nodiscard]] inline std::optional<uint64_t> annotation_id_of(const Table& truth, size_t row) {
  if (truth.annotation_id.empty() || (truth.flags[row] & kNoAnnotationId) != 0 ||
      truth.annotation_id[row] > uint64_t{1} << 53)
    return std::nullopt;
  return truth.annotation_id[row];
}

}  // namespace boresight::detail

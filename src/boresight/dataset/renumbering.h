// Telling from the boxes whether results number their classes otherwise than we took them to.
#pragma once

#include <functional>

#include "boresight/labels/table.h"

namespace boresight::detail {

/// `meaning` gives the ground truth's category for a class, or kNone; the classes are taken to
/// count from `first`, which is 0 or 1. The other of the two is tried too, and so are COCO's ids
/// where there are 80 categories. If one of them is certain, `found`'s classes are renumbered to
/// count from `first`. If it is only likely, they stay. There is a warning in both cases.
void renumber_if_certain(Table& found, const Table& truth, int64_t first,
                         const std::function<uint32_t(int64_t)>& meaning);

}  // namespace boresight::detail

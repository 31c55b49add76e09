// Which rows deserve a crop, when the page cannot hold one for each.
#pragma once

#include "boresight/analysis/page_rows.h"

namespace boresight::detail {

/// The first rows of each list that one click can show: a kind of error, a class, a confusion, a
/// slice or a change. A list gets places in proportion to the root of its length. Mistakes below
/// the threshold, and hits, get what is left. `slice_of` and `can_show` are by image; the first may
/// be empty.
[[nodiscard]] std::vector<uint32_t> pick_rows(const PageRows& page,
                                              std::span<const uint32_t> slice_of,
                                              const std::vector<bool>& can_show, size_t count);

}  // namespace boresight::detail

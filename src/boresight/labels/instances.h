// Checks arrays and turns them into a table.
#pragma once

#include "boresight/labels/labels.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

enum class Side { kTruth, kDetections };

/// Rows whose images are `image_ids`: one id for all the rows, or one for each.
/// Throws InvalidInput for arrays of different lengths, non-finite numbers and broken masks.
[[nodiscard]] Table table_from(const Ids& image_ids, const Instances& rows, Side side);

/// Moves `rows` to the end of `table`, converting boxes if the two hold different forms.
void append_rows(Table& table, Table rows);

}  // namespace boresight::detail

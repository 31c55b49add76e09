// Counting a dataset's images, objects and classes.
#pragma once

#include "boresight/check/splits.h"

namespace boresight::detail {

/// Fills in the statistics, and reports the classes that are empty or that a split lacks. Splits
/// may number their classes differently, so a class is known by its name where it has one.
void count_contents(std::span<const CheckedSplit> splits, DatasetCheck& result);

}  // namespace boresight::detail

// Pascal VOC datasets: a folder of XML files, or one that holds Annotations/.
#pragma once

#include "boresight/dataset/format.h"

namespace boresight::detail {

/// Its Format's two functions. VOC's own protocol calls them to keep the names as category ids.
[[nodiscard]] bool holds_voc(const Location& location);
[[nodiscard]] Table read_voc_dataset(const Location& location, Side side, const AnyReading& reading,
                                     const Table* truth);

}  // namespace boresight::detail

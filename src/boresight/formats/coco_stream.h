// Cuts COCO results into pieces of whole images, on the threads that read them.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/io/json_file.h"

namespace boresight::detail {

/// As stream_coco_results, for the list of records that comes next in `file`.
[[nodiscard]] bool stream_records(JsonFile& file, RecordList list, const std::string& source,
                                  const CocoReading& reading,
                                  const std::function<void(Table&)>& take);

}  // namespace boresight::detail

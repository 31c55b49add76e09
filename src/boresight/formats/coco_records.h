// The three kinds of record in COCO JSON. Each batch commits its records to `table`.
#pragma once

#include "boresight/formats/coco.h"
#include "boresight/io/json_file.h"
#include "boresight/labels/instances.h"

namespace boresight::detail {

/// A RowFlag of this reader alone. It marks such as "iscrowd": "0", which is true to pycocotools.
inline constexpr uint8_t kLooselyRead = 128;

[[nodiscard]] std::unique_ptr<RecordBatch> coco_image_batch(Table& table);
[[nodiscard]] std::unique_ptr<RecordBatch> coco_category_batch(Table& table);
[[nodiscard]] std::unique_ptr<RecordBatch> coco_annotation_batch(Table& table, Side side,
                                                                 const CocoReading& reading);

}  // namespace boresight::detail

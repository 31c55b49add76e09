// Writing COCO JSON.
#pragma once

#include <string>

#include "boresight/core/json_writer.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

/// A "segmentation", as the next value of `json`.
void write_mask(JsonWriter& json, const StoredMask& mask);

/// Annotations are numbered from 1. The table must be complete.
[[nodiscard]] std::string coco_truth_json(const Table& truth);

/// Polygons stay polygons, and other masks become compressed RLE. Derived boxes are left out.
[[nodiscard]] std::string coco_results_json(const Table& found);
/// The array's elements, as the next values of `json`, for one that is written in pieces.
void write_coco_records(JsonWriter& json, const Table& found);

}  // namespace boresight::detail

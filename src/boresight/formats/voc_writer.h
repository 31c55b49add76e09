// Writing Pascal VOC's XML.
#pragma once

#include "boresight/formats/omissions.h"
#include "boresight/labels/table.h"

namespace boresight::detail {

struct VocImage {
  uint32_t index;  ///< In the table.
  std::span<const uint32_t> rows;
  std::string picture;  ///< Its name in JPEGImages. Empty if unknown.
};

/// One image's file. Corners are written as they are, so xmax - xmin is the width. `names` has one
/// for each of the table's categories. What VOC cannot hold is noted in `omissions`.
[[nodiscard]] std::string voc_xml(const Table& table, const VocImage& image,
                                  std::span<const std::string> names, bool scored,
                                  Omissions& omissions);

}  // namespace boresight::detail

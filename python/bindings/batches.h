// The arguments of one call to `add`, cut into a table for each image or pose.
#pragma once

#include "bindings/instances.h"
#include "boresight/labels/table.h"

namespace boresight::python {

/// One image; or a batch, with an entry for each image in every argument; or an image id per row.
[[nodiscard]] std::vector<detail::Table> detections_tables(nb::handle image_id,
                                                           const RowArguments& rows);

/// A table for each pose, so that one repeated within a batch counts once.
[[nodiscard]] std::vector<detail::Table> joints_tables(nb::handle sample_ids, nb::handle joints);

}  // namespace boresight::python

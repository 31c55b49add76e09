// Rows as NumPy arrays and Python lists.
#pragma once

#include "bindings/support.h"
#include "boresight/labels/labels.h"

namespace boresight::python {

struct SidedRows {
  Rows rows;
  bool is_truth;
};

using Columns = nb::typed<nb::dict, nb::str, nb::any>;

[[nodiscard]] Columns columns_of(const SidedRows& self);

void bind_rows(nb::module_& module);

}  // namespace boresight::python

// A whole epoch's boxes in one call to `add`, scored on all threads without a copy of them all.
#pragma once

#include "bindings/instances.h"
#include "boresight/eval/evaluator.h"

namespace boresight::python {

/// For long arrays with an image id for each row, and each image's rows together. Otherwise, or if
/// any row is refused, it returns false and has changed nothing.
[[nodiscard]] bool add_in_pieces(Evaluator& evaluator, nb::handle image_id,
                                 const RowArguments& rows);

}  // namespace boresight::python

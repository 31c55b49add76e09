// Quantizers that are written in Python.
#pragma once

#include "bindings/support.h"
#include "boresight/quantize/quantizer.h"

namespace boresight::python {

/// From a `boresight._quantize.base.Quantizer`, which the result closes. Call it with the GIL.
[[nodiscard]] std::unique_ptr<detail::Quantizer> to_quantizer(nb::object adapter);

}  // namespace boresight::python

// Decoders that are written in Python.
#pragma once

#include "bindings/support.h"
#include "boresight/infer/decoder.h"

namespace boresight::python {

/// From what `boresight._detector.native_decoder` returns. Null for None. Call it with the GIL.
[[nodiscard]] std::shared_ptr<const Decoder> to_decoder(nb::handle function);

}  // namespace boresight::python

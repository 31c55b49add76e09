// The overloads through which an Evaluator takes label maps.
#pragma once

#include "bindings/support.h"
#include "boresight/eval/evaluator.h"

namespace boresight::python {

void def_label_maps(nb::class_<Evaluator>& evaluator);

}  // namespace boresight::python

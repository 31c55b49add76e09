// The extension boresight._core. Each file modules/NAME.cpp defines `void bind_NAME(nb::module_&)`.
#include "bindings/support.h"

namespace boresight::python {

#define BORESIGHT_ENTRY(name) void bind_##name(nb::module_& module);
#include "modules.inc"
#undef BORESIGHT_ENTRY

}  // namespace boresight::python

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // Daemon threads and forked workers hold objects at exit.
#define BORESIGHT_ENTRY(name) boresight::python::bind_##name(module);
#include "modules.inc"
#undef BORESIGHT_ENTRY
  boresight::python::guard_exit();
}

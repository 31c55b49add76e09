// Releasing and retaking the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "boresight/core/interrupt.h"

namespace boresight::python {

/// Keeps daemon threads from aborting the process as Python exits. Call it once, on import.
void guard_exit();

/// Never returns if another thread is shutting Python down.
void halt_if_abandoned();

void raise_pending_signal();

/// Calls `function`. If Python ends the thread meanwhile, it halts before the caller's objects are
/// freed without the GIL.
nanobind::object call_with(nanobind::handle function, const nanobind::tuple& arguments);

/// Holds the GIL for its scope.
class Locked {
  struct Entry {
    Entry() { halt_if_abandoned(); }
  };

 public:
  Locked() = default;
  ~Locked() { halt_if_abandoned(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Entry before_;
  nanobind::gil_scoped_acquire acquire_;
};

/// Releases the GIL for its scope, during which Ctrl-C still raises KeyboardInterrupt.
class Unlocked {
  detail::InterruptScope interrupts_{raise_pending_signal};
  nanobind::gil_scoped_release release_;
};
using ReleaseGil = nanobind::call_guard<Unlocked>;

/// The result of `work()`, which runs under Unlocked.
auto without_gil(const auto& work) {
  const Unlocked unlocked;
  return work();
}

}  // namespace boresight::python

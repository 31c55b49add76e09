// Before 3.14, an exiting Python ends any other thread that wants the GIL by unwinding its stack.
// C++ does not survive that: it aborts at a noexcept frame, at a catch (...), or on giving back a
// GIL that it does not hold. At each of these the thread sleeps instead, as later Pythons make it.
#include "bindings/gil.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <thread>

namespace boresight::python {
namespace {

std::atomic<std::thread::id> exiting_thread;
std::atomic<std::terminate_handler> usual_terminate = std::abort;

// The function got its public name in 3.13, and one binary serves the Pythons on both sides of
// that.
const auto python_is_finalizing = [] {
  void* function = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
  if (function == nullptr) function = dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
  return reinterpret_cast<int (*)()>(function);
}();

void begin_exit() {
  if (exiting_thread.exchange(std::this_thread::get_id()) != std::thread::id()) return;
  usual_terminate = std::set_terminate([] {
    halt_if_abandoned();
    usual_terminate.load()();
  });
}

}  // namespace

void guard_exit() {
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(begin_exit));
}

void halt_if_abandoned() {
  if (python_is_finalizing() == 0) return;
  const std::thread::id exiting = exiting_thread;
  if (exiting == std::thread::id() || exiting == std::this_thread::get_id()) return;
  for (;;) pause();
}

nanobind::object call_with(nanobind::handle function, const nanobind::tuple& arguments) {
  const Locked locked;
  PyObject* const result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr);
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

void raise_pending_signal() {
  const Locked locked;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace boresight::python

// Calls that leave Python for the library, and calls that come back.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>
#include <tenon/tenon.hpp>

#include <exception>

namespace tenon::python {

namespace nb = nanobind;

/// Before 3.14, a Python that is exiting ends any thread that asks for the GIL by unwinding its
/// stack, which would abort the process in nanobind's frames or the library's. Such a thread waits
/// here, in the handler that caught the unwinding, as later Pythons make it do.
[[noreturn]] inline void await_exit() {
  for (;;) pause();
}

/// Lets other Python threads run during a call of the C API that may take long or call back.
template <class Call>
tenon_status call_unlocked(const Call& call) {
  PyThreadState* thread = PyEval_SaveThread();
  const tenon_status status = call();
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    await_exit();
  }
  return status;
}

template <class Call>
void check_unlocked(const Call& call) {
  check(call_unlocked(call));
}

/// Calls Python from any thread. The library cannot pass an exception on, so Python prints it.
template <class Call>
void call_back(const Call& call) noexcept {
  const nb::gil_scoped_acquire locked;
  if (!locked.is_valid()) return;
  try {
    call();
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("a callback from Tenon");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    PyErr_WriteUnraisable(nullptr);
  } catch (...) {
    await_exit();
  }
}

}  // namespace tenon::python

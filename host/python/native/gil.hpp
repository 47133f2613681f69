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

/// For a call of Python's C API that may ask for the GIL. No destructor may lie between the two.
template <class Function, class... Arguments>
auto surviving_exit(Function function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (...) {
    await_exit();
  }
}

/// Lets other Python threads run during a call of the C API that may take long or call back.
template <class Call>
tenon_status call_unlocked(const Call& call) {
  PyThreadState* thread = PyEval_SaveThread();
  const tenon_status status = call();
  surviving_exit(PyEval_RestoreThread, thread);
  return status;
}

template <class Call>
void check_unlocked(const Call& call) {
  check(call_unlocked(call));
}

/// For the function that `call_back` is given.
template <class... Arguments>
nb::object call_python(nb::handle callable, const Arguments&... arguments) {
  const nb::tuple packed = nb::make_tuple(arguments...);
  PyObject* result = surviving_exit(PyObject_CallObject, callable.ptr(), packed.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Takes the GIL for `call` on any thread, unless Python is exiting. The library cannot pass an
/// exception on, so Python prints it.
template <class Call>
void call_back(const Call& call) noexcept {
  if (Py_IsInitialized() == 0) return;
  const PyGILState_STATE state = surviving_exit(PyGILState_Ensure);
  try {
    call();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  if (PyErr_Occurred() != nullptr) surviving_exit(PyErr_WriteUnraisable, nullptr);
  PyGILState_Release(state);
}

}  // namespace tenon::python

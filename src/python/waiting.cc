#include "python/waiting.h"

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>

#include "base/interrupt.h"

namespace shardfs::python {
namespace {

// True if a handler has raised. Only the main thread runs them.
bool run_signal_handlers() {
  if (::gettid() != ::getpid()) return false;
  const nanobind::gil_scoped_acquire gil;
  return PyErr_CheckSignals() != 0;
}

// At the exit, Python ends a daemon thread that asks for the GIL by unwinding it, which would abort
// the program here. So the thread waits for the end instead.
void take_gil_back(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    while (true) ::pause();
  }
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  std::exception_ptr failure;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    const InterruptScope scope(run_signal_handlers);
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil_back(state);
  if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
  if (failure) std::rethrow_exception(failure);
}

void heeding_signals(const std::function<void()>& work) {
  const InterruptScope scope([] {
    if (!run_signal_handlers()) return false;
    const nanobind::gil_scoped_acquire gil;
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0) {
      PyErr_Clear();
      PyErr_SetInterrupt();
    } else {
      PyErr_WriteUnraisable(nullptr);
    }
    return true;
  });
  work();
}

}  // namespace shardfs::python

#include "python/native/interpreter.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <new>

namespace backtape::internal {
namespace {

// Returns `call()`, a C function's result. Only the end of the thread can unwind out of that.
template <typename Call>
auto SleepIfThreadEnds(Call call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) pause();
    }
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

struct Deferred {
  BT_Destructor destructor;
  void* data;
  Deferred* next;
};

constinit std::atomic<Deferred*> deferred = nullptr;

void Destroy(BT_Destructor destructor, void* data) {
  SleepIfThreadEnds([&] { return destructor(data), true; });
}

void DestroyDeferred() {
  for (Deferred* next = deferred.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Deferred> entry(next);
    next = entry->next;
    Destroy(entry->destructor, entry->data);
  }
}

}  // namespace

nb::object CallPython(nb::handle function, std::initializer_list<nb::handle> arguments) {
  const nb::tuple tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(arguments)));
  if (!tuple.is_valid()) throw nb::python_error();
  Py_ssize_t position = 0;
  for (const nb::handle& argument : arguments) {
    PyTuple_SET_ITEM(tuple.ptr(), position++, argument.inc_ref().ptr());
  }
  PyObject* const result =
      SleepIfThreadEnds([&] { return PyObject_Call(function.ptr(), tuple.ptr(), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void Raise(BT_Status* status) {
  Owned<BT_Status, BT_ReleaseStatus> owned(status);
  nb::object error = nb::borrow(static_cast<PyObject*>(BT_StatusPayload(status, ReleaseObject)));
  if (!error.is_valid()) {
    error = CallPython(hooks.make_error,
                       {nb::int_(BT_StatusCode(status)), nb::bytes(BT_StatusMessage(status))});
  }
  owned.reset();
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void RetakeGil(PyThreadState* state) {
  SleepIfThreadEnds([&] { return PyEval_RestoreThread(state), true; });
  if (deferred.load(std::memory_order_relaxed) != nullptr) DestroyDeferred();
}

PyGILState_STATE EnsureGil() { return SleepIfThreadEnds(PyGILState_Ensure); }

void DestroyWithGil(BT_Destructor destructor, void* data) noexcept {
  // Once the interpreter is exiting, the end of the process frees everything.
  if (!Py_IsInitialized()) return;
  if (PyGILState_Check()) return Destroy(destructor, data);
  auto* const entry = new (std::nothrow) Deferred{destructor, data, deferred.load()};
  while (entry != nullptr && !deferred.compare_exchange_weak(entry->next, entry)) {
  }
}

void ReleaseObject(void* object) {
  DestroyWithGil([](void* data) { Py_DECREF(static_cast<PyObject*>(data)); }, object);
}

BT_Status* StatusOfCurrentException() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return BT_NewStatus(BT_UNKNOWN, "a Python callback raised an exception", value, ReleaseObject);
}

BT_Status* CheckSignals(void* /*user_data*/) {
  // Taking the GIL from a busy thread takes some milliseconds.
  constexpr auto kInterval = std::chrono::milliseconds(100);
  static constinit thread_local std::chrono::steady_clock::time_point next_check;
  if (std::chrono::steady_clock::now() < next_check) return nullptr;
  BT_Status* const status = RunCallback([] {
    if (SleepIfThreadEnds(PyErr_CheckSignals) != 0) throw nb::python_error();
  });
  next_check = std::chrono::steady_clock::now() + kInterval;
  return status;
}

}  // namespace backtape::internal

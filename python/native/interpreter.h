// How the extension deals with the interpreter: the GIL, calls into Python, and errors.
//
// While it exits, CPython before 3.14 ends any daemon thread that asks for the GIL by unwinding its
// stack, which the library's frames do not survive. So everything that may take the GIL goes
// through this file, where such a thread sleeps until the process ends instead.

#ifndef BACKTAPE_PYTHON_NATIVE_INTERPRETER_H_
#define BACKTAPE_PYTHON_NATIVE_INTERPRETER_H_

#include <nanobind/nanobind.h>

#include <initializer_list>
#include <memory>

#include "c/c_api.h"

namespace backtape::internal {

namespace nb = nanobind;

template <typename T, void (*kRelease)(T*)>
struct Releaser {
  void operator()(T* object) const { kRelease(object); }
};

// One reference to an object of the C API.
template <typename T, void (*kRelease)(T*)>
using Owned = std::unique_ptr<T, Releaser<T, kRelease>>;

// Passes an `Owned` as an output parameter. It gets its object at the end of the full expression.
template <typename Pointer>
class Out {
 public:
  explicit Out(Pointer& owner) : owner_(owner) {}
  Out(const Out&) = delete;
  Out& operator=(const Out&) = delete;
  ~Out() { owner_.reset(object_); }

  operator typename Pointer::pointer*() { return &object_; }  // NOLINT(google-explicit-constructor)

 private:
  Pointer& owner_;
  typename Pointer::pointer object_ = nullptr;
};

// What the package's Python code supplies. `_native.pyi` has the signatures.
struct Hooks {
  nb::handle tensor_type;
  nb::handle convert_inputs;
  nb::handle convert_attribute;
  nb::handle convert_subscript;
  nb::handle make_error;
  nb::handle not_numeric_error;
};
inline Hooks hooks;

nb::object CallPython(nb::handle function, std::initializer_list<nb::handle> arguments);

// Raises the exception that `status` stands for or carries, and releases it.
[[noreturn]] void Raise(BT_Status* status);

inline void Check(BT_Status* status) {
  if (status != nullptr) [[unlikely]] {
    Raise(status);
  }
}

void RetakeGil(PyThreadState* state);

// A call on at least this many elements lets other threads run. Smaller ones are over before that
// pays.
inline constexpr double kLongCall = 2048;

// The status of `call()`, during which other threads run if `release` is true.
template <typename Call>
BT_Status* CallWithoutGil(Call call, bool release) {
  PyThreadState* const state = release ? PyEval_SaveThread() : nullptr;
  BT_Status* const status = call();
  if (release) RetakeGil(state);
  return status;
}

// Likewise, and raises any error.
template <typename Call>
void CheckWithoutGil(Call call, bool release = true) {
  Check(CallWithoutGil(call, release));
}

// Runs `destructor(data)` with the GIL, from any thread. A thread without it may hold a lock that
// the GIL's holder waits for, so it leaves the work to the next `RetakeGil`.
void DestroyWithGil(BT_Destructor destructor, void* data) noexcept;

// A BT_Destructor for a reference to a Python object.
void ReleaseObject(void* object);

PyGILState_STATE EnsureGil();

// A status that carries the exception being handled, for `Raise` to raise again.
BT_Status* StatusOfCurrentException();

// A BT_InterruptCheck that runs the interpreter's signal handlers, at most ten times a second.
BT_Status* CheckSignals(void* user_data);

// The body of a callback of the C API: runs `body()` with the GIL, and returns what that raises.
template <typename Body>
BT_Status* RunCallback(Body body) {
  const PyGILState_STATE state = EnsureGil();
  BT_Status* status = nullptr;
  try {
    body();
  } catch (const std::exception&) {
    status = StatusOfCurrentException();
  }
  PyGILState_Release(state);
  return status;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_INTERPRETER_H_

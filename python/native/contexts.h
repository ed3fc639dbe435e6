// The process's one runtime, and each thread's stack of tapes and device scopes on top of it.

#ifndef BACKTAPE_PYTHON_NATIVE_CONTEXTS_H_
#define BACKTAPE_PYTHON_NATIVE_CONTEXTS_H_

#include "c/c_api.h"
#include "python/native/interpreter.h"

namespace backtape::internal {

using ContextPtr = Owned<BT_Context, BT_ReleaseContext>;

BT_Context* RootContext();

// Where this thread runs ops.
BT_Context* CurrentContext();

// Makes a tape's context or a device scope wrap the current one, and take its place.
void EnterContext(BT_Context* context);

// Takes `context` out of this thread's stack, wherever it is: generators leave in any order.
void LeaveContext(BT_Context* context);

bool IsEnteredOnThisThread(const BT_Context* context);

// Makes `context` current during a callback, and hides the caller's stack from that.
class CallbackScope {
 public:
  explicit CallbackScope(BT_Context* context);
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope();
};

void BindContexts(nb::module_& module);

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_CONTEXTS_H_

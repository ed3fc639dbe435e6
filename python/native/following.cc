// Whether reading a tensor here would cut a derivative.

#include <utility>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// The context that this thread's innermost gradient function was given, or null outside any.
thread_local BT_Context* gradient_context = nullptr;

// The library judges a gradient function's reads by itself: they serve first-order reverse mode,
// and fail whatever else needs the function's own derivative. So only the tapes and accumulators
// that the function has entered count there.
bool IsFollowed(const Handle& handle) {
  return BT_ContextFollows(CurrentContext(), gradient_context, handle.tensor.get()) != 0;
}

nb::object CallGradientFunction(nb::handle call) {
  struct Scope {
    BT_Context* const outer = std::exchange(gradient_context, CurrentContext());
    ~Scope() { gradient_context = outer; }
  } const scope;
  return CallPython(call, {});
}

}  // namespace

void BindFollowing(nb::module_& module) {
  module.def("is_followed", IsFollowed);
  module.def("call_gradient_function", CallGradientFunction);
}

}  // namespace backtape::internal

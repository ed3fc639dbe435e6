// Traced functions.

#include <cstdint>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

// The body of this thread's innermost call. Each call lends its own, since one that the library
// held on to would hide its references from the garbage collector.
thread_local PyObject* current_body = nullptr;

BT_Status* RunBody(void* /*user_data*/, BT_Context* context, BT_Tensor* const* inputs,
                   int64_t num_inputs, BT_TraceOutputs* outputs) {
  return RunCallback([&] {
    nb::list parameters;
    for (int64_t i = 0; i < num_inputs; ++i) parameters.append(WrapBorrowed(inputs[i]));
    const CallbackScope scope(context);
    const nb::tuple results(CallPython(current_body, {parameters}));
    for (const BT_Tensor* result : UnwrapAll(results)) Check(BT_TraceOutputsAdd(outputs, result));
  });
}

// Serves one signature: the package keeps the cache, whose keys hold Python values too. It has a
// further trace only for an argument that the function also takes from outside.
class Trace {
 public:
  Trace() {
    Check(
        BT_NewTracedFunction(RootContext(), RunBody, nullptr, nullptr, nullptr, 0, Out(function_)));
  }

  nb::list Call(nb::handle body, const nb::tuple& argument_objects) const {
    const std::vector<BT_Tensor*> arguments = UnwrapAll(argument_objects);
    BT_Context* const context = CurrentContext();
    Owned<BT_TraceOutputs, BT_ReleaseTraceOutputs> outputs;
    CheckWithoutGil([&] {
      PyObject* const outer_body = std::exchange(current_body, body.ptr());
      BT_Status* const status = BT_TracedFunctionCall(function_.get(), context, arguments.data(),
                                                      std::ssize(arguments), Out(outputs));
      current_body = outer_body;
      return status;
    });
    nb::list results;
    for (int64_t i = 0; i < BT_TraceOutputsSize(outputs.get()); ++i) {
      results.append(WrapBorrowed(BT_TraceOutputsGet(outputs.get(), i)));
    }
    return results;
  }

 private:
  Owned<BT_TracedFunction, BT_ReleaseTracedFunction> function_;
};

}  // namespace

void BindTracing(nb::module_& module) {
  nb::class_<Trace>(module, "Trace").def(nb::init<>()).def("call", &Trace::Call);
}

}  // namespace backtape::internal

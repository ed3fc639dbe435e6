// Traced functions.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/eager/traced_handle.h"
#include "c/tensor/current_context.h"
#include "c/tracing/traced_function.h"

struct BT_TraceOutputs {
  std::vector<backtape::Tensor> tensors;
};

// Its traces point at the runtime's ops, and so go first.
struct BT_TracedFunction {
  std::shared_ptr<backtape::Runtime> runtime;
  backtape::internal::UserData user_data;
  std::optional<backtape::TracedFunction> function;
};

namespace backtape::internal {
namespace {

absl::StatusOr<std::vector<Tensor>> Record(const BT_TracedFunction& traced, BT_TraceCallback body,
                                           absl::Span<const Tensor> inputs) {
  std::vector<AbstractTensorHandle*> arguments;
  for (const Tensor& input : inputs) arguments.push_back(input.handle());
  BT_TraceOutputs outputs;
  const ContextLoan loan(traced.runtime, CurrentContext());
  BACKTAPE_RETURN_IF_ERROR(FromCallback(
      body(traced.user_data.data(), loan.get(), ToC(arguments), std::ssize(arguments), &outputs)));
  return std::move(outputs.tensors);
}

}  // namespace

extern "C" {

BT_Status* BT_NewTracedFunction(BT_Context* context, BT_TraceCallback body, void* user_data,
                                BT_Destructor destructor, const BT_NamedAttribute* options,
                                int64_t num_options, BT_TracedFunction** function) {
  UserData owner(user_data, destructor);
  Clear(function);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(body);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(function);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        const AttributeList values,
        ConvertOptions({{"max_traces", static_cast<int64_t>(TraceOptions().max_traces)}},
                       absl::MakeSpan(options, num_options)));
    const int64_t max_traces = values[0].AsInt();
    if (max_traces < 1) {
      return InvalidArgument("BT_NewTracedFunction: `max_traces` is ", max_traces,
                             ", but must be positive");
    }
    auto traced = std::make_unique<BT_TracedFunction>(context->runtime(), std::move(owner));
    traced->function.emplace(
        [self = traced.get(), body](absl::Span<const Tensor> x) { return Record(*self, body, x); },
        TraceOptions{.max_traces = static_cast<size_t>(max_traces)}, std::source_location());
    *function = traced.release();
    return absl::OkStatus();
  });
}

void BT_ReleaseTracedFunction(BT_TracedFunction* function) { delete function; }

BT_Status* BT_TracedFunctionCall(BT_TracedFunction* function, BT_Context* context,
                                 BT_Tensor* const* inputs, int64_t num_inputs,
                                 BT_TraceOutputs** outputs) {
  Clear(outputs);
  BACKTAPE_REQUIRE(function);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(inputs, num_inputs);
  BACKTAPE_REQUIRE(outputs);
  return Guard([&] {
    if (context->runtime() != function->runtime) {
      return InvalidArgument(
          "BT_TracedFunctionCall: the context and the function are of different runtimes");
    }
    auto results = std::make_unique<BT_TraceOutputs>();
    const ContextScope scope(context);
    BACKTAPE_ASSIGN_OR_RETURN(results->tensors,
                              (*function->function)(ShareTensors(inputs, num_inputs)));
    *outputs = results.release();
    return absl::OkStatus();
  });
}

BT_Status* BT_TraceOutputsAdd(BT_TraceOutputs* outputs, const BT_Tensor* tensor) {
  BACKTAPE_REQUIRE(outputs);
  return Guard([&] {
    if (IsVariable(FromC(tensor))) {
      return InvalidArgument("BT_TraceOutputsAdd: `tensor` is a variable: read it first");
    }
    outputs->tensors.push_back(ShareTensor(tensor));
    return absl::OkStatus();
  });
}

int64_t BT_TraceOutputsSize(const BT_TraceOutputs* outputs) {
  return outputs != nullptr ? std::ssize(outputs->tensors) : 0;
}

BT_Tensor* BT_TraceOutputsGet(const BT_TraceOutputs* outputs, int64_t index) {
  const Tensor* tensor = outputs != nullptr ? ElementAt(outputs->tensors, index) : nullptr;
  return tensor != nullptr ? ToC(tensor->handle()) : nullptr;
}

void BT_ReleaseTraceOutputs(BT_TraceOutputs* outputs) { delete outputs; }

int32_t BT_TensorIsTraced(const BT_Tensor* tensor) {
  return tensor != nullptr && IsTraced(*FromC(tensor));
}

}  // extern "C"
}  // namespace backtape::internal

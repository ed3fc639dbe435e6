#include "c/api/call.h"

#include <algorithm>
#include <cstdint>

#include "c/api/attributes.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

BT_Tensor* TensorAt(HandleSpan handles, int64_t index) {
  const auto* handle = ElementAt(handles, index);
  return handle != nullptr ? ToC(*handle) : nullptr;
}

}  // namespace

absl::Status CheckNoVariables(absl::string_view what, HandleSpan results) {
  const auto* variable = std::ranges::find_if(results, IsVariable);
  if (variable == results.end()) return absl::OkStatus();
  return InvalidArgument(what, " ", variable - results.begin(),
                         " must be a tensor: read the variable first");
}

extern "C" {

int64_t BT_CallNumInputs(const BT_Call* call) {
  return call != nullptr ? std::ssize(call->inputs) : 0;
}

int64_t BT_CallNumOutputs(const BT_Call* call) {
  return call != nullptr ? std::ssize(call->outputs) : 0;
}

int64_t BT_CallNumAttributes(const BT_Call* call) {
  return call != nullptr ? std::ssize(call->attributes) : 0;
}

void BT_CallAttribute(const BT_Call* call, int64_t index, BT_Attribute* value) {
  StoreAttribute(call != nullptr ? ElementAt(call->attributes, index) : nullptr, value);
}

BT_Tensor* BT_CallInput(const BT_Call* call, int64_t index) {
  return call != nullptr ? TensorAt(call->inputs, index) : nullptr;
}

BT_Tensor* BT_CallOutput(const BT_Call* call, int64_t index) {
  return call != nullptr ? TensorAt(call->outputs, index) : nullptr;
}

BT_Status* BT_CallSetOutput(BT_Call* call, int64_t index, int32_t dtype, const int64_t* shape,
                            int64_t rank) {
  BACKTAPE_REQUIRE(call);
  BACKTAPE_REQUIRE_ARRAY(shape, rank);
  return Guard([&] {
    if (call->shape_call == nullptr) {
      return absl::FailedPreconditionError("only a shape rule sets an output's dtype and shape");
    }
    if (ElementAt(call->outputs, index) == nullptr) {
      return InvalidArgument("there is no output ", index, " among ", call->outputs.size());
    }
    BACKTAPE_ASSIGN_OR_RETURN(const TensorSpec spec, ToSpec(dtype, shape, rank));
    call->shape_call->SetOutput(index, spec.dtype, spec.shape);
    return absl::OkStatus();
  });
}

const void* BT_CallInputData(const BT_Call* call, int64_t index) {
  if (BT_CallInput(call, index) == nullptr || call->kernel_call == nullptr) return nullptr;
  return call->kernel_call->input_data<void>(index);
}

void* BT_CallOutputData(BT_Call* call, int64_t index) {
  if (BT_CallOutput(call, index) == nullptr || call->kernel_call == nullptr) return nullptr;
  return call->kernel_call->output_data<void>(index);
}

int32_t BT_CallNeedsGradient(const BT_Call* call, int64_t index) {
  const bool* needed = call != nullptr ? ElementAt(call->needs_gradient, index) : nullptr;
  return needed != nullptr && *needed;
}

}  // extern "C"
}  // namespace backtape::internal

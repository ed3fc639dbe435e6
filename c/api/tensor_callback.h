// Callbacks that compute one tensor with ops.

#ifndef BACKTAPE_C_API_TENSOR_CALLBACK_H_
#define BACKTAPE_C_API_TENSOR_CALLBACK_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// What `callback(context, &result)` stores, with the current context lent to it. `name` is that of
// the result, for errors.
template <typename Callback>
Tensor TensorFromCallback(std::shared_ptr<Runtime> runtime, const char* name, Callback callback) {
  const ContextLoan loan(std::move(runtime), CurrentContext());
  BT_Tensor* stored = nullptr;
  BT_Status* const returned = callback(loan.get(), &stored);
  Tensor result(HandlePtr::Adopt(FromC(stored)));
  if (absl::Status status = FromCallback(returned); !status.ok()) return Tensor(std::move(status));
  if (result.ok() && !IsVariable(result.handle())) return result;
  return Tensor(InvalidArgument("the callback's `", name, "` is ",
                                result.ok() ? "a variable" : "null", ", but must be a tensor"));
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_TENSOR_CALLBACK_H_

// A BT_Function, in the form that C++ code calls.

#ifndef BACKTAPE_C_API_USER_FUNCTION_H_
#define BACKTAPE_C_API_USER_FUNCTION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "c/c_api.h"
#include "c/runtime/runtime.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct UserFunction {
  // Lends it the current context. An output that it leaves NULL is a null tensor. If it fails, each
  // output holds the error, and there is at least one.
  std::vector<Tensor> operator()(absl::Span<const Tensor> inputs) const;

  std::shared_ptr<Runtime> runtime;
  BT_Function function;
  void* user_data;
  int64_t num_outputs;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_USER_FUNCTION_H_

// Python functions as callbacks of the C API.

#ifndef BACKTAPE_PYTHON_NATIVE_CALLBACKS_H_
#define BACKTAPE_PYTHON_NATIVE_CALLBACKS_H_

#include <cstdint>

#include "c/c_api.h"

namespace backtape::internal {

// A BT_Function whose user data is a Python function from a list of tensors to a sequence of them.
BT_Status* RunFunction(void* function, BT_Context* context, BT_Tensor* const* inputs,
                       int64_t num_inputs, BT_Tensor** outputs, int64_t num_outputs);

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_CALLBACKS_H_

// Finds the NaNs and infinities that an op is to blame for.

#ifndef BACKTAPE_C_DIAGNOSIS_NON_FINITE_H_
#define BACKTAPE_C_DIAGNOSIS_NON_FINITE_H_

#include <string>

#include "absl/status/statusor.h"
#include "c/core/attribute.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// Both give text such as "(float32[2, 3]) has NaN at [0, 2]", which is empty if all is well. They
// wait for a tensor's device, and pass over a tensor that has no value of its own.

// Finds the first NaN, or else the first infinity.
absl::StatusOr<std::string> FindNonFinite(const AbstractTensorHandle& tensor);

// Likewise in a result of this call, but passes over the infinities that came with its arguments.
absl::StatusOr<std::string> FindFault(const OpDef& op, HandleSpan inputs, Attributes attributes,
                                      const AbstractTensorHandle& result);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DIAGNOSIS_NON_FINITE_H_

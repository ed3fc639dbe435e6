// The ops behind `Variable`. `resource` holds a variable's handle, not a value.

#ifndef BACKTAPE_C_OPS_VARIABLE_OPS_H_
#define BACKTAPE_C_OPS_VARIABLE_OPS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

Tensor ReadVariable(const Tensor& resource);

// `value` has the variable's dtype and shape.
absl::Status AssignVariable(const Tensor& resource, Operand value);
absl::Status AssignAddVariable(const Tensor& resource, Operand value);
absl::Status AssignSubVariable(const Tensor& resource, Operand value);

// `resources` is two lists of one length. Each variable of the first trades values with its
// partner.
absl::Status SwapVariables(absl::Span<const Operand> resources);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_VARIABLE_OPS_H_
